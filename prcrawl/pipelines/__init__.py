"""Item pipelines, in order: meta, links, relations, store."""
