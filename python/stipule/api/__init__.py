"""Packages and contracts over HTTP."""

from stipule.api.app import ExtraRouterFactory, build_app
from stipule.api.auth import AuthDep
from stipule.api.registry import PackageLoader, PackageRegistry
from stipule.api.settings import AuthSettings, PackageRef, ServerSettings, generate_dev_token, load_settings

__all__ = [
    "AuthDep",
    "AuthSettings",
    "ExtraRouterFactory",
    "PackageLoader",
    "PackageRef",
    "PackageRegistry",
    "ServerSettings",
    "build_app",
    "generate_dev_token",
    "load_settings",
]
