"""From a function of NumPy's, SciPy's or Python's to what it does on traced values.

Where every argument is the same in all calls, the real function runs. Otherwise its *rule* builds
ops. If there is no rule, or it raises, the real function has the last word: either it raises too,
and that is the error that the user sees, or its result is used under guards. Only where that would
drop a derivative is the call refused.
"""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from autodiff.tracing import nests
from autodiff.tracing.errors import REMEDY, NotStageable, TracingError
from autodiff.tracing.libraries import is_users_type
from autodiff.tracing.plain import Loan, call_plainly, is_unchanging, name_of
from autodiff.tracing.trace import Trace, current
from autodiff.tracing.values import Traced

Function = TypeVar("Function", bound=Callable[..., Any])


class Rule(NamedTuple):
    function: Callable[..., Any]
    always: bool
    """It is used on known arguments too, since it gives views or takes functions."""


RULES: dict[Any, Rule] = {}
LOADERS: dict[str, Callable[[], object]] = {}
"""For the start of a module's name, what registers its rules. It runs at the first call to one."""


def implements(*functions: Any, always: bool = False) -> Callable[[Function], Function]:
    """Register the rule of some functions. It raises for arguments that it does not support."""

    def register(rule: Function) -> Function:
        RULES.update(dict.fromkeys(functions, Rule(rule, always)))
        return rule

    return register


def rule_for(function: Any) -> Rule | None:
    try:
        if function not in RULES:
            name = name_of(function)
            for prefix in [prefix for prefix in LOADERS if name.startswith(prefix)]:
                LOADERS[prefix]()
        return RULES.get(function)
    except TypeError:  # It has no hash.
        return None


def traced_in(*values: Any) -> list[Traced]:
    return [x for x in nests.parts(values) if isinstance(x, Traced)]


def apply(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return apply_rule(rule_for(function), function, args, kwargs)


def apply_rule(rule: Rule | None, function: Any, args: Any, kwargs: Any) -> Any:
    trace = current()
    unknown = [x for x in traced_in(args, kwargs) if x.own_trace() and not x.is_known]
    if not (unknown or (rule and rule.always)):
        _watch_objects(trace, function, (args, kwargs))
        return call_plainly(function, args, kwargs)
    cause, count, demanded = "", len(trace.scope.kept), len(trace.scope.demanded)
    if rule is not None:
        try:
            with trace.suspended(False):
                result = rule.function(*args, **kwargs)
            if trace.caution.is_careful:
                trace.check([x.tensor for x in traced_in(result) if not x.is_known])
            return result
        except (Exception, NotStageable) as error:
            if isinstance(error, TracingError | RecursionError) or (
                isinstance(error, NotStageable) and trace.is_staging
            ):
                raise
            del trace.scope.kept[count:]
            while len(trace.scope.demanded) > demanded:
                trace.scope.demanded.popitem()
            cause = f" ({(str(error) or repr(error)).splitlines()[0].rstrip('.')})"
    return _without_rule(trace, function, args, kwargs, cause)


def _without_rule(trace: Trace, function: Any, args: Any, kwargs: Any, cause: str) -> Any:
    traced = traced_in(args, kwargs)
    if trace.is_staging and not all(x.is_known or trace.can_tell(x.tensor) for x in traced):
        raise NotStageable(f"{name_of(function)} needs plain values{cause}")
    _watch_objects(trace, function, (args, kwargs))
    if not any(x.is_differentiated for x in traced):
        return call_plainly(function, args, kwargs)
    if cause:
        _raise_if_it_does(trace, function, args, kwargs)
    trace.refuse(f"{name_of(function)} has no derivative here{cause}. {REMEDY}")


def _raise_if_it_does(trace: Trace, function: Any, args: Any, kwargs: Any) -> None:
    real_args, real_kwargs = Loan(trace, function, trace.peek).lend((args, kwargs))
    try:
        with trace.suspended():
            function(*real_args, **real_kwargs)
    except Exception as error:
        if trace.is_staging:
            raise NotStageable(f"{name_of(function)} raises") from None
        trace.use_once(f"{name_of(function)} raises")
        raise error from None


def _watch_objects(trace: Trace, function: Any, arguments: Any) -> None:
    """No guard sees what plain code reads from an object that is older than the call."""
    for x in nests.parts((function, getattr(function, "__self__", None), arguments)):
        is_unseen = id(x) in trace.outside_objects or is_users_type(type(x))
        if is_unseen and not (
            is_unchanging(x) or nests.is_container(x) or type(x) is types.MethodType
        ):
            trace.use_once(f"{name_of(function)} reads a {type(x).__name__}")
