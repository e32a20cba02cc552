"""Options as the library's objects. One that nothing takes is refused."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from inspect import signature
from typing import Any, TypeVar

from gmmd.engine.engines import ENGINES, Engine
from gmmd.errors import bad_option, not_installed
from gmmd.io.file import File
from gmmd.kernels import KERNELS, Kernel
from gmmd.stats.methods import METHODS, Method

Made = TypeVar("Made")
_CONNECT_SECONDS = 5


def given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def files(options: Namespace) -> list[File]:
    overrides = given(options, *(field.name for field in fields(File) if field.kw_only))
    return [File(path, **overrides) for path in options.files]


def time(options: Namespace) -> dict[str, Any]:
    chosen = (
        [options.time] * (options.time is not None) + [True] * options.in_order + [False] * options.no_time
    )
    if len(chosen) > 1:
        raise bad_option("--time, --in-order and --no-time contradict each other.")
    return {"time": chosen[0]} if chosen else {}


def kernels(options: Namespace) -> list[Kernel] | str:
    parameters = given(options, "bandwidth", "exponent", "nu")
    if options.kernel in (None, ["auto"]) and not parameters:
        return "auto"
    if "auto" in (options.kernel or ()):
        raise bad_option(
            "--kernel auto chooses its own kernels, so it goes with no other and takes no settings."
        )
    return _made("kernel", KERNELS, options.kernel or [_implied(KERNELS, parameters)], parameters)


def method(options: Namespace) -> Method:
    parameters = given(options, "n_resamples", "gamma", "corrected")
    return _made("method", METHODS, [options.method or "permutation"], parameters)[0]


def engine(options: Namespace) -> Engine | None:
    """None leaves the choice to the library."""
    parameters = given(options, "rank")
    if options.engine is None and not parameters:
        return None
    return _made("engine", ENGINES, [options.engine or _implied(ENGINES, parameters)], parameters)[0]


def _takes(maker: Callable[..., object], parameter: str) -> bool:
    return parameter in signature(maker).parameters


def _implied(makers: Mapping[str, Callable[..., object]], parameters: Mapping[str, Any]) -> str:
    """The first kind that takes the most of these parameters."""
    return max(makers, key=lambda name: sum(_takes(makers[name], parameter) for parameter in parameters))


def _made(
    option: str,
    makers: Mapping[str, Callable[..., Made]],
    chosen: Sequence[str],
    parameters: Mapping[str, Any],
) -> list[Made]:
    for parameter in parameters:
        takers = [name for name, maker in makers.items() if _takes(maker, parameter)]
        if set(takers).isdisjoint(chosen):
            right, wrong = " or ".join(takers), " or ".join(chosen)
            raise bad_option(f"{flag(parameter)} applies to {flag(option)} {right}, not to {wrong}.")
    return [
        makers[name](**{key: value for key, value in parameters.items() if _takes(makers[name], key)})
        for name in chosen
    ]


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at this address; None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client: Any = Client(address, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except ImportError as error:
        raise not_installed("--scheduler needs Dask", "'dask[distributed]'") from error
    except (OSError, ValueError) as error:
        raise bad_option(
            f"No Dask scheduler answers at {address!r} ({error}). Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error
    with client:
        if not client.nthreads():
            raise bad_option(f"The scheduler has no workers. Start one with `dask worker {address}`.")
        yield client
