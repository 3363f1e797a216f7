"""What Python itself does, on traced values: calls, attributes, items, operators and builtins."""
