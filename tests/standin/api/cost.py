"""A query's points and nodes by GitHub's formula, and the limits that it checks before running."""

from dataclasses import dataclass, field

from graphql import FieldNode, FragmentDefinitionNode, FragmentSpreadNode, get_named_type
from graphql.utilities import value_from_ast_untyped

from .errors import ApiError

MAX_PAGE = 100
MAX_NODES = 500_000


@dataclass
class Cost:
    fetches: int = 0
    nodes: int = 0
    timelines: int = 0  # how many items' timelines it may read

    @property
    def points(self):
        return max(1, (self.fetches + 50) // 100)


def cost_of(schema, document, operation, variables):
    defaults = {
        one.variable.name.value: value_from_ast_untyped(one.default_value)
        for one in operation.variable_definitions or ()
        if one.default_value
    }
    fragments = {
        one.name.value: one
        for one in document.definitions
        if isinstance(one, FragmentDefinitionNode)
    }
    counter = _Counter(schema, fragments, defaults | variables)
    counter.count(operation, schema.query_type, 1)
    if (nodes := counter.cost.nodes) > MAX_NODES:
        raise ApiError(
            "MAX_NODE_LIMIT_EXCEEDED",
            f"This query requests up to {nodes:,} possible nodes which exceeds the maximum limit "
            f"of {MAX_NODES:,}.",
        )
    return counter.cost


@dataclass
class _Counter:
    schema: object
    fragments: dict
    variables: dict
    cost: Cost = field(default_factory=Cost)

    def count(self, node, owner, parents):
        for selection, holder in self.fields(node, owner):
            name = selection.name.value
            if not selection.selection_set or name.startswith("__"):
                continue
            kind = get_named_type(holder.fields[name].type)
            given = self.arguments(selection)
            size = len(given.get("ids") or [None])
            if kind.name.endswith("Connection"):
                asked = {one.name.value for one, _ in self.fields(selection, kind)}
                size = _page_size(name, given, bool(asked & {"nodes", "edges"}))
                self.cost.fetches += parents
                self.cost.nodes += parents * size
                self.cost.timelines += parents * (name == "timelineItems" and size > 0)
            self.count(selection, kind, parents * size)

    def fields(self, node, owner):
        """Each field that is asked for, through any fragments, with the type that has it."""
        for selection in node.selection_set.selections:
            if self.is_skipped(selection):
                continue
            if isinstance(selection, FieldNode):
                yield selection, owner
                continue
            if isinstance(selection, FragmentSpreadNode):
                selection = self.fragments[selection.name.value]
            on = selection.type_condition
            yield from self.fields(selection, self.schema.type_map[on.name.value] if on else owner)

    def is_skipped(self, selection):
        return any(
            self.arguments(one).get("if") == (one.name.value == "skip")
            for one in selection.directives or ()
        )

    def arguments(self, node):
        return {
            one.name.value: value_from_ast_untyped(one.value, self.variables)
            for one in node.arguments or ()
        }


def _page_size(name, given, lists_nodes):
    ends = {end: given[end] for end in ("first", "last") if isinstance(given.get(end), int)}
    if len(ends) == 2:
        raise ApiError(
            "INVALID_PAGINATION",
            f"Passing both `first` and `last` to paginate the `{name}` connection "
            "is not supported.",
        )
    if not ends and lists_nodes:
        raise ApiError(
            "MISSING_PAGINATION_BOUNDARIES",
            "You must provide a `first` or `last` value to properly paginate the "
            f"`{name}` connection.",
        )
    for end, size in ends.items():
        if size > MAX_PAGE:
            raise ApiError(
                "EXCESSIVE_PAGINATION",
                f"Requesting {size} records on the `{name}` connection exceeds the `{end}` limit "
                f"of {MAX_PAGE} records.",
            )
        if size < 1:
            raise ApiError(
                "INVALID_PAGINATION", f"`{end}` on the `{name}` connection cannot be less than 1."
            )
    return sum(ends.values())
