"""TensorFlow's namespaces. Users import `autodiff.api.nn` as `autodiff.nn`, and so on."""
