"""Variables by name: their scopes, their initializers and their shards."""
