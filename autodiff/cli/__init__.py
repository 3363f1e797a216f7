"""The `autodiff` command."""
