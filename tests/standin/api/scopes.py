"""The check of a token's scopes, which GitHub makes before it runs a query."""

from graphql import TypeInfo, TypeInfoVisitor, Visitor, get_location, visit


def is_project_event(typename):
    others = {"ConvertedFromDraftEvent", "ConvertedNoteToIssueEvent"}
    return typename in others or ("Project" in typename and typename.endswith("Event"))


def _accepted_scopes(typename):
    if typename == "Team":
        return ["read:org", "read:discussion"]
    return ["read:project"] if is_project_event(typename) else []


def scope_errors(schema, document, granted):
    """Return an error for each selected field that none of the `granted` scopes covers."""
    errors, types = [], TypeInfo(schema)

    class Checker(Visitor):
        def enter_field(self, node, *_):
            accepted, name = _accepted_scopes(types.get_parent_type().name), node.name.value
            if accepted and name != "__typename" and not set(accepted) & set(granted):
                message = (
                    "Your token has not been granted the required scopes to execute this query. "
                    f"The '{name}' field requires one of the following scopes: {accepted}, but "
                    f"your token has only been granted the: {sorted(granted)} scopes. Please "
                    "modify your token's scopes at: https://github.com/settings/tokens."
                )
                place = get_location(node.loc.source, node.loc.start).formatted
                errors.append(
                    {"type": "INSUFFICIENT_SCOPES", "locations": [place], "message": message}
                )

    visit(document, TypeInfoVisitor(types, Checker()))
    return errors
