"""Objects that join checkpoints in each of the ways that a user's can."""

import json

import numpy as np

import autodiff as tf

EVERY_DTYPE = {
    **{name: np.array([[-3, 0, 100]], name) for name in ("int8", "int16", "int32", "int64")},
    **{name: np.array([-1.5, np.inf], name) for name in ("float16", "float32", "float64")},
    "uint8": np.array(255, np.uint8),
    "bool": np.array([True, False]),
    "text": np.array([[b"", "é".encode()], [b"\0\xff\0", b"abc"]], object),
    "empty": np.zeros((0, 3), np.float32),
}


def variable(value, name=None):
    """A variable that already has its value in the default session."""
    made = tf.Variable(value, name=name)
    made.initializer.run()
    return made


def table(parts, value=None, name="table", axis=0):
    value = np.zeros((14, 8), np.float32) if value is None else value
    partitioner = tf.fixed_size_partitioner(parts, axis) if parts else None
    made = tf.get_variable(
        name, value.shape, value.dtype, tf.constant_initializer(value), partitioner=partitioner
    )
    made.initializer.run()
    return made


class Pair(tf.train.SaveableObject):
    def __init__(self, owner, name):
        specs = [tf.train.SaveSpec(owner.a, "", f"{name}-a")]
        specs += [tf.train.SaveSpec(lambda: owner.b + 0, "", f"{name}-b")]
        super().__init__(owner, specs, name)

    def restore(self, restored_tensors, restored_shapes):
        self.op.calls.append("restore")
        return tf.group(*map(tf.assign, (self.op.a, self.op.b), restored_tensors))


class Stateful(tf.train.Trackable):
    def __init__(self, a=1.0, b=(2, 3)):
        self.a, self.b, self.calls = variable(a), variable(b), []

    def values(self):
        return [self.a.eval().tolist(), self.b.eval().tolist()]


class Gathering(Stateful):
    def _gather_saveables_for_checkpoint(self):
        self.calls.append("gather")
        return {"pair": lambda name: Pair(self, name)}


class Serializing(Stateful):
    def _serialize_to_tensors(self):
        self.calls.append("serialize")
        return {"pair-a": self.a, "pair-b": self.b.read_value()}

    def _restore_from_tensors(self, restored_tensors):
        self.calls.append("restore")
        return [
            self.a.assign(restored_tensors["pair-a"]),
            self.b.assign(restored_tensors["pair-b"]),
        ]


class Rows(tf.train.Trackable):
    """Twelve numbers in equal parts."""

    def __init__(self, parts, values):
        self.parts = [variable(part) for part in np.split(np.asarray(values, np.int64), parts)]
        self.specs = [f"12 {i * 12 // parts},{12 // parts}" for i in range(parts)]

    def values(self):
        return np.concatenate([part.eval() for part in self.parts]).tolist()


class SerializingRows(Rows):
    def _serialize_to_tensors(self):
        return {"rows": dict(zip(self.specs, self.parts, strict=True))}

    def _restore_from_tensors(self, restored_tensors):
        values = [restored_tensors["rows"][spec] for spec in self.specs]
        return list(map(tf.assign, self.parts, values))


class Part(tf.train.SaveableObject):
    def __init__(self, part, slice_spec, name):
        super().__init__(part, [tf.train.SaveSpec(part.read_value(), slice_spec, name)], name)

    def restore(self, restored_tensors, restored_shapes):
        return self.op.assign(restored_tensors[0])


class GatheringRows(Rows):
    def _gather_saveables_for_checkpoint(self):
        pairs = list(zip(self.parts, self.specs, strict=True))
        return {"rows": lambda name: [Part(*pair, name) for pair in pairs]}


class Notes(tf.train.experimental.PythonState):
    def __init__(self, value=None):
        self.value = value

    def serialize(self):
        return json.dumps(self.value)

    def deserialize(self, string_value):
        self.value = json.loads(string_value)


class ByName:
    """Each of the two savers, behind one face."""

    def __init__(self, **objects):
        self.saver = tf.train.Saver(objects)

    def save(self, prefix):
        return self.saver.save(tf.get_default_session(), prefix)

    def restore(self, prefix):
        self.saver.restore(tf.get_default_session(), prefix)


class ByObject:
    def __init__(self, **objects):
        self.checkpoint = tf.train.Checkpoint(**objects)

    def save(self, prefix):
        return self.checkpoint.write(prefix)

    def restore(self, prefix):
        self.checkpoint.read(prefix).assert_consumed().run_restore_ops()
