"""Fitting pip to the sandbox: its defaults, what it may uninstall, and a notice for a package that is native code."""

from collections.abc import Callable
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


def _around(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a function of pip's with the decorated one, which is first given the original."""
    original = getattr(owner, name)
    return lambda function: setattr(owner, name, lambda *words, **options: function(original, *words, **options))


def _configuration(module: Any) -> None:
    @_around(module, "get_configuration_files")
    def _(original: Any) -> Any:
        files = original()
        files[module.kinds.GLOBAL].insert(0, "/usr/local/lib/python3.13/pip.conf")
        return files


def _distributions(module: Any) -> None:
    is_local, borrowed = module.BaseDistribution.local.fget, _hermitsh_site.getsitepackages()[1:]
    module.BaseDistribution.local = property(lambda found: found.location not in borrowed and is_local(found))


def _distro(module: Any) -> None:
    """pip would run `lsb_release` for its user agent, and a missing command leaves a notice."""
    module._distro.include_lsb = False


def _finder(module: Any) -> None:
    @_around(module.LinkEvaluator, "evaluate_link")
    def _(original: Any, self: Any, link: Any) -> Any:
        verdict = original(self, link)
        if verdict[0] == module.LinkType.platform_mismatch and link.is_wheel and not link.filename.endswith("-any.whl"):
            _native.add(_canonical(self.project_name))
        return verdict


def _resolver(module: Any) -> None:
    @_around(module.Factory, "_report_single_requirement_conflict")
    def _(original: Any, self: Any, requirement: Any, *rest: Any) -> Any:
        if not self._finder.find_all_candidates(requirement.project_name):
            _notice_if_native(requirement.project_name)
        return original(self, requirement, *rest)

    @_around(module.Factory, "_fail_if_link_is_unsupported_wheel")
    def _(original: Any, self: Any, link: Any) -> None:
        try:
            original(self, link)
        except module.UnsupportedWheel:
            if not link.filename.endswith("-any.whl"):
                _hermitsh.refuse(_NATIVE_CODE, f"the package {link.filename.partition('-')[0]}")
            raise


def _requirements(module: Any) -> None:
    @_around(module.InstallRequirement, "load_pyproject_toml")
    def _(original: Any, self: Any) -> None:
        original(self)
        if _canonical(self.name) in _native and self.pep517_backend and self.pep517_backend.build_backend in _COMPILING_BACKENDS:
            raise module.InstallationError(f"{self.name} is native code, which cannot be built or run in the sandbox")


def _preparer(module: Any) -> None:
    @_around(module, "_get_prepared_distribution")
    def _(original: Any, requirement: Any, *rest: Any, **options: Any) -> Any:
        try:
            return original(requirement, *rest, **options)
        except module.InstallationError:
            _notice_if_native(requirement.name)
            raise


def _builder(module: Any) -> None:
    @_around(module, "_build_one")
    def _(original: Any, requirement: Any, *rest: Any, **options: Any) -> Any:
        wheel = original(requirement, *rest, **options)
        if wheel is None:
            _notice_if_native(requirement.name)
        return wheel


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
