"""POST /api/graphql: the token, validation, the cost and execution."""

import json
import threading
import time
from functools import lru_cache

import pytest
from graphql import (
    GRAPHQL_MAX_INT,
    GraphQLError,
    GraphQLInt,
    execute_sync,
    get_nullable_type,
    get_operation_ast,
    is_non_null_type,
    parse,
    validate,
)

from tests.helpers.shared import skips_in_servers

from ..markup.view import View
from ..messages import Reply
from . import errors
from .connections import connection
from .cost import cost_of
from .root import root
from .schema import github_schema
from .scopes import scope_errors

HOURLY_POINTS = 5000
_one_at_a_time = threading.Lock()  # or each of the first requests would build the schema


def answer(site, request):
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() not in {"bearer", "token"} or token != site.token:
        return _json(401, {"message": "Bad credentials"})
    try:
        asked = json.loads(request.body)
        query, variables = asked["query"], asked.get("variables") or {}
    except (ValueError, KeyError, TypeError):
        return _json(400, {"message": "Problems parsing JSON"})
    with _one_at_a_time:
        try:
            body = _run(site, request, query, variables, asked.get("operationName"))
        except pytest.skip.Exception as skip:
            skips_in_servers.append(skip.msg)
            # A client gives up on this status at once.
            return _json(401, {"message": skip.msg})
    quota = _quota(site) | {"resource": "graphql"}
    return _json(200, body, {f"x-ratelimit-{name}": str(value) for name, value in quota.items()})


def _json(status, body, headers=None):
    content_type = {"Content-Type": "application/json; charset=utf-8"}
    return Reply(status, content_type | (headers or {}), json.dumps(body))


def _quota(site):
    # It starts afresh instead of running out: a test that wants a limit scripts one.
    used = site.points % HOURLY_POINTS
    reset = int(time.time()) + 3600
    return {"limit": HOURLY_POINTS, "used": used, "remaining": HOURLY_POINTS - used, "reset": reset}


@lru_cache(maxsize=256)
def _checked(schema, query, scopes):
    try:
        document = parse(query)
    except GraphQLError as error:
        return None, [errors.invalid(error)]
    problems = [errors.invalid(error) for error in validate(schema, document)]
    return document, problems or scope_errors(schema, document, scopes)


def _run(site, request, query, variables, name):
    schema = github_schema(frozenset(site.lacks)) if site.lacks else github_schema()
    document, problems = _checked(schema, query, tuple(site.granted_scopes))
    if problems:
        return {"errors": problems}
    if not (operation := get_operation_ast(document, name)):
        return {"errors": [{"message": "An operation name is required"}]}
    try:
        cost = cost_of(schema, document, operation, variables)
    except errors.ApiError as error:
        return {"errors": [{"type": error.kind, "message": str(error)}]}
    request.points = cost.points
    quota = _quota(site)
    reset = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(quota["reset"]))
    rate_limit = quota | {"cost": cost.points, "nodeCount": cost.nodes, "resetAt": reset}
    result = execute_sync(
        schema,
        document,
        root_value=root(View(site, request, None)) | {"rateLimit": rate_limit},
        context_value=cost,
        variable_values=variables,
        operation_name=name,
        field_resolver=_resolve,
        type_resolver=lambda node, info, abstract: node["__typename"],
    )
    if any(isinstance(each.original_error, errors.InternalError) for each in result.errors or ()):
        return errors.INTERNAL
    body = {} if result.data is None else {"data": result.data}
    return body | ({"errors": list(map(errors.failed, result.errors))} if result.errors else {})


def _resolve(node, info, **arguments):
    """A node is a dict. A function in it is called when asked for, and a list may be paged.

    A function takes the arguments of its field. A timeline depends on the whole query too.
    """
    if info.field_name not in node and is_non_null_type(info.return_type):
        raise NotImplementedError(f"the stand-in has no {info.parent_type}.{info.field_name}")
    value = node.get(info.field_name)
    if (
        info.field_name == "databaseId"
        and info.return_type is GraphQLInt
        and (value or 0) > GRAPHQL_MAX_INT
    ):
        return None  # only fullDatabaseId promises to hold it
    if callable(value):
        value = (
            value(info, **arguments) if info.field_name == "timelineItems" else value(**arguments)
        )
    if isinstance(value, list) and str(get_nullable_type(info.return_type)).endswith("Connection"):
        return connection(value, **arguments)
    return value
