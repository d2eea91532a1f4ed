"""GraphQL to the same records as pages give. Nothing here does I/O."""
