"""`tf.keras`: the base classes and loss functions that TensorFlow 1 programs borrow from Keras."""

from autodiff.api.namespaces import small_namespace
from autodiff.training.layers.keras_style import Dense, Layer, Model
from autodiff.training.losses import keras_style as _losses

__all__ = ["Model", "layers", "losses", "models"]

layers = small_namespace(f"{__name__}.layers", Dense=Dense, Layer=Layer)
_defined = {
    name: value
    for name, value in vars(_losses).items()
    if getattr(value, "__module__", None) == _losses.__name__
}
losses = small_namespace(f"{__name__}.losses", **_defined)
models = small_namespace(f"{__name__}.models", Model=Model)
del Dense, Layer
