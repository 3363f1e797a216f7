import numpy as np
import pytest

import autodiff as tf

START = {"rate": 0.1, "steps": 3, "fast": False, "mode": "a", "sizes": [1, 2]}


def settings():
    return tf.contrib.training.HParams(**START)


def test_text_is_read_as_each_settings_type():
    got = settings().parse("rate=1e-2, steps=-4,fast=true,mode=7,sizes[1]=9,sizes[0]=8")
    assert got.values() == {"rate": 0.01, "steps": -4, "fast": True, "mode": "7", "sizes": [8, 9]}
    assert settings().parse("").values() == START


def test_json_goes_there_and_back():
    changed = settings().override_from_dict({"rate": 2, "sizes": [5]})
    got = settings().parse_json(changed.to_json())
    assert (got.rate, type(got.rate), got.sizes) == (2, float, [5])


@pytest.mark.parametrize(
    "text",
    ["speed=1", "fast=maybe", "rate=[1]", "sizes=1", "sizes=[0.5]", "sizes[2]=1", "steps=1", "x"],
)
def test_a_bad_setting_is_named_and_changes_nothing(text):
    got = settings()
    with pytest.raises(ValueError, match=text.split("=")[0].split("[")[0]):
        got.parse("steps=7," + text)
    assert got.values() == START


@pytest.mark.parametrize(("name", "value"), [("steps", 1.5), ("steps", True), ("mode", 1)])
def test_a_value_of_another_type_is_refused(name, value):
    with pytest.raises(ValueError, match=name):
        settings().set_hparam(name, value)


def test_a_name_is_added_once_and_never_hides_a_method():
    for name in ("rate", "values"):
        with pytest.raises(ValueError, match="taken"):
            settings().add_hparam(name, 1)


def test_numpy_numbers_go_to_json_and_back_and_other_json_is_refused():
    settings = tf.contrib.training.HParams(rate=np.float32(0.5), sizes=[np.int64(3)])
    assert settings.to_json() == '{"rate": 0.5, "sizes": [3]}'
    assert settings.parse_json('{"rate": 2}').rate == 2
    with pytest.raises(ValueError, match="JSON object"):
        settings.parse_json("[1]")
