"""What models are made of: variable scopes, initializers and recurrent networks."""
