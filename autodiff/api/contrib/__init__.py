"""`tf.contrib`: the parts of it that TensorFlow 1 programs use most."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from autodiff.api.namespaces import publish as _publish

if _TYPE_CHECKING:
    from autodiff.api.contrib import framework as framework
    from autodiff.api.contrib import integrate as integrate
    from autodiff.api.contrib import layers as layers
    from autodiff.api.contrib import legacy_seq2seq as legacy_seq2seq
    from autodiff.api.contrib import lookup as lookup
    from autodiff.api.contrib import opt as opt
    from autodiff.api.contrib import rnn as rnn
    from autodiff.api.contrib import seq2seq as seq2seq
    from autodiff.api.contrib import training as training

_publish(
    __name__, modules="framework integrate layers legacy_seq2seq lookup opt rnn seq2seq training"
)
