"""The GraphQL API of the stand-in: real queries, executed against GitHub's own schema."""
