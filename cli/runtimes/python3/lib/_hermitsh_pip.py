"""Fitting pip to the sandbox: its defaults, what it may uninstall, and a notice for a package that is native code."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import _hermitsh
import _hermitsh_site

_NATIVE_CODE = 1

#: Build backends that are there to run a compiler. Installing one of them would fail too, but only after minutes.
_COMPILING_BACKENDS = {"maturin", "mesonpy", "scikit_build_core.build"}

#: The projects that have a wheel for some other platform.
_native: set[str] = set()


def _canonical(name: str | None) -> str:
    return (name or "").lower().replace("_", "-").replace(".", "-")


def _notice_if_native(name: str | None) -> None:
    if _canonical(name) in _native:
        _hermitsh.refuse(_NATIVE_CODE, f"the package {name}")


def _after(owner: object, name: str) -> Callable[[Callable[..., None]], None]:
    """Calls the decorated function after one of pip's, with what that returned or raised and then with its arguments."""
    original = getattr(owner, name)

    def decorate(observer: Callable[..., None]) -> None:
        def both(*words: Any, **options: Any) -> Any:
            outcome = None
            try:
                outcome = original(*words, **options)
            except Exception as error:
                outcome = error
                raise
            finally:
                # A script may install a pip whose insides differ, and that must still work.
                with suppress(AttributeError, LookupError, TypeError, ValueError):
                    observer(outcome, *words)
            return outcome

        setattr(owner, name, both)

    return decorate


def _configuration(module: Any) -> None:
    @_after(module, "get_configuration_files")
    def _(files: Any) -> None:
        [lowest] = (paths for kind, paths in files.items() if "global" in str(kind).lower())
        lowest.insert(0, "/usr/local/lib/python3.13/pip.conf")


def _distributions(module: Any) -> None:
    is_local = module.BaseDistribution.local.fget
    borrowed = [*_hermitsh_site.getsitepackages()[1:], _hermitsh_site.BUNDLED]
    module.BaseDistribution.local = property(lambda found: found.location not in borrowed and is_local(found))


def _distro(module: Any) -> None:
    """pip would run `lsb_release` for its user agent, and a missing command leaves a notice."""
    module._distro.include_lsb = False


def _is_native(link: Any) -> bool:
    return bool(link.is_wheel) and not link.filename.endswith("-any.whl")


def _finder(module: Any) -> None:
    @_after(module.LinkEvaluator, "evaluate_link")
    def _(verdict: Any, evaluator: Any, link: Any) -> None:
        if verdict[0] == module.LinkType.platform_mismatch and _is_native(link):
            _native.add(_canonical(evaluator.project_name))


def _resolver(module: Any) -> None:
    @_after(module.Factory, "_report_single_requirement_conflict")
    def _(_error: object, factory: Any, requirement: Any, *_rest: object) -> None:
        if not factory._finder.find_all_candidates(requirement.project_name):
            _notice_if_native(requirement.project_name)

    @_after(module.Factory, "_fail_if_link_is_unsupported_wheel")
    def _(error: object, _factory: object, link: Any) -> None:
        if error and _is_native(link):
            _hermitsh.refuse(_NATIVE_CODE, f"the package {link.filename.partition('-')[0]}")


def _requirements(module: Any) -> None:
    @_after(module.InstallRequirement, "load_pyproject_toml")
    def _(_outcome: object, requirement: Any) -> None:
        if _canonical(requirement.name) in _native and requirement.pep517_backend.build_backend in _COMPILING_BACKENDS:
            raise module.InstallationError(f"{requirement.name} is native code, which cannot be built or run in the sandbox")


def _preparer(module: Any) -> None:
    @_after(module, "_get_prepared_distribution")
    def _(outcome: object, requirement: Any, *_rest: object) -> None:
        if isinstance(outcome, Exception):
            _notice_if_native(requirement.name)


def _builder(module: Any) -> None:
    @_after(module, "_build_one")
    def _(wheel: object, requirement: Any, *_rest: object) -> None:
        if not isinstance(wheel, str):
            _notice_if_native(requirement.name)


ADAPTERS: dict[str, Callable[[Any], None]] = {
    "pip._internal.configuration": _configuration,
    "pip._internal.index.package_finder": _finder,
    "pip._internal.metadata.base": _distributions,
    "pip._internal.operations.prepare": _preparer,
    "pip._internal.req.req_install": _requirements,
    "pip._internal.resolution.resolvelib.factory": _resolver,
    "pip._internal.wheel_builder": _builder,
    "pip._vendor.distro.distro": _distro,
}
