"""Wraps a tool in a function of the same shape, which returns, yields and raises what it does."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import nullcontext, suppress
from typing import Any, TypeAlias, TypeVar, get_args, overload

from rootstep.errors import RootstepError
from rootstep.model import Effect
from rootstep.recording import current
from rootstep.recording.calls import Caller, ToolCall
from rootstep.recording.faults import Faults

F = TypeVar("F", bound=Callable[..., Any])
_Function: TypeAlias = Callable[..., Any]
_Begin: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], ToolCall | None]


class ToolDecorator:
    """Makes each call of a tool a step: of the given run, or else of the run whose `with` block it is in."""

    def __init__(self, caller: Caller | None) -> None:
        self._caller = caller

    @overload
    def __call__(
        self, function: F, /, *, name: str | None = ..., irreversible: bool = ..., effect: Effect | None = ...
    ) -> F: ...
    @overload
    def __call__(
        self, /, *, name: str | None = ..., irreversible: bool = ..., effect: Effect | None = ...
    ) -> Callable[[F], F]: ...
    def __call__(
        self,
        function: Any = None,
        /,
        *,
        name: str | None = None,
        irreversible: bool = False,
        effect: Effect | None = None,
    ) -> Any:
        effect = "irreversible" if irreversible else effect
        if effect is not None and effect not in get_args(Effect):
            raise RootstepError(f"a tool's `effect` must be one of {', '.join(get_args(Effect))}")
        wrap = functools.partial(_wrap, name=name, effect=effect, bound=self._caller)
        if function is None:
            return functools.partial(self, name=name, effect=effect)
        # A descriptor decides what its function is bound to, so it stays outermost.
        if isinstance(function, staticmethod | classmethod):
            return type(function)(wrap(function.__func__, is_bound=isinstance(function, classmethod)))
        if isinstance(function, property) and function.fget:
            return function.getter(wrap(function.fget, is_bound=True))
        if not callable(function) and hasattr(function, "__get__"):
            Faults().warn("value", f"a {type(function).__name__} is not recorded: put @tool below it")
            return function
        return wrap(function, is_bound=False)


def declared_effect(function: object) -> Effect | None:
    """Return the effect that a function's `@tool` declares, if any."""
    return getattr(function, "_rootstep_effect", None)


def _wrap(
    function: _Function, name: str | None, effect: Effect | None, bound: Caller | None, is_bound: bool
) -> _Function:
    inner = function.func if isinstance(function, functools.partial) else function
    tool = str(name or getattr(inner, "__name__", type(inner).__name__))
    name_arguments = _namer(function, is_bound)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall | None:
        caller, watchers = current.place(tool, bound)
        return ToolCall(caller, watchers, tool, effect, name_arguments(args, kwargs)) if caller else None

    shapes = (
        (inspect.iscoroutinefunction, _coroutine),
        (inspect.isasyncgenfunction, _async_generator),
        (inspect.isgeneratorfunction, _generator),
    )
    shape = next((shape for test, shape in shapes if test(inner) or test(type(inner).__call__)), _plain)
    recorded = shape(function, begin)
    functools.update_wrapper(recorded, function, updated=("__dict__",) if inspect.isroutine(function) else ())
    recorded.__dict__["_rootstep_effect"] = effect
    return recorded


def _namer(
    function: _Function, is_bound: bool
) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """Return a function that names a call's arguments, without `self` and the defaults left alone."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        names, rest = [], "args"
    else:
        names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    skipped = 1 if (is_bound and names) or names[:1] in (["self"], ["cls"]) else 0

    def name_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        named = dict(zip(names[skipped:], args[skipped:], strict=False))
        if len(args) > len(names):
            named[rest] = list(args[len(names) :])
        return named | kwargs

    return name_arguments


def _plain(function: _Function, begin: _Begin) -> _Function:
    def recorded(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return function(*args, **kwargs)
        with call:
            if substitute := call.check():
                return substitute.value
            call.end(value := function(*args, **kwargs))
            return value

    return recorded


def _coroutine(function: _Function, begin: _Begin) -> _Function:
    async def recorded(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return await function(*args, **kwargs)
        with call:
            if substitute := await call.check_async():
                return substitute.value
            call.end(value := await function(*args, **kwargs))
            return value

    return recorded


def _generator(function: _Function, begin: _Begin) -> _Function:
    def recorded(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        if (call := begin(args, kwargs)) is None:
            return (yield from function(*args, **kwargs))
        with call:
            if substitute := call.check():
                yield substitute.value
                return None
            generator = function(*args, **kwargs)
            resume = functools.partial(generator.send, None)
            try:
                while True:
                    call.yielded(item := resume())
                    try:
                        resume = functools.partial(generator.send, (yield item))
                    except GeneratorExit:
                        generator.close()
                        raise
                    except BaseException as thrown:
                        resume = functools.partial(generator.throw, thrown)
            except StopIteration as stop:
                if stop.value is not None:
                    call.yielded(stop.value)
                return stop.value

    return recorded


def _async_generator(function: _Function, begin: _Begin) -> _Function:
    async def recorded(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        call = begin(args, kwargs)
        with call or nullcontext(), suppress(StopAsyncIteration):
            if call and (substitute := await call.check_async()):
                yield substitute.value
                return
            generator = function(*args, **kwargs)
            resumed = generator.asend(None)
            while True:
                item = await resumed
                if call:
                    call.yielded(item)
                try:
                    resumed = generator.asend((yield item))
                except GeneratorExit:
                    await generator.aclose()
                    return
                except BaseException as thrown:
                    resumed = generator.athrow(thrown)

    return recorded
