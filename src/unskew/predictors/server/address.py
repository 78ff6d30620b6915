"""A server's address, and the key that may be sent to it."""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from unskew.errors import InputError

KEY_VARIABLE, _OPENAI_VARIABLE = "UNSKEW_API_KEY", "OPENAI_API_KEY"
# Azure's addresses have this query. Any other could hold a key.
_QUERY = re.compile(r"(api-version=[\w.-]+)?")


class Key(NamedTuple):
    variable: str
    value: str
    """Empty where the variable is not set."""


def checked_url(given: Any) -> str:
    """The message leaves the address out, as it may hold a key."""
    try:
        url = urlsplit(given.strip() if isinstance(given, str) else "")
        is_sound = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or "@" in url.netloc or not _QUERY.fullmatch(url.query) or url.fragment:
        raise InputError(
            "--endpoint takes a server's base address, such as http://localhost:8000/v1, with no "
            f"key or password in it. A key goes in the environment, as {KEY_VARIABLE}."
        )
    path = url.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
    return url._replace(path=path or "/v1").geturl()


def is_openai(url: str) -> bool:
    """OpenAI's own API, or that of one of its regions."""
    return bool(re.match(r"(?i)https://([a-z]+\.)?api\.openai\.com(:443)?/", url))


def key_for(url: str, key_env: str | None) -> Key:
    """A variable that was set for OpenAI is read for no other server, unless the user names it."""
    names = [KEY_VARIABLE, *[_OPENAI_VARIABLE] * is_openai(url)] if key_env is None else [key_env]
    keys = [Key(name, os.environ.get(str(name), "").strip()) for name in names]
    key = next((each for each in keys if each.value), keys[-1])
    if key_env is not None and not key.value:
        # The message does not repeat the name, which may be a key that was given by mistake.
        raise InputError(
            "--key-env names no variable that is set. Put the key in a variable of the "
            "environment, and give that variable's name."
        )
    if not (key.value.isascii() and key.value.isprintable()):
        raise InputError(f"{key.variable} holds characters that no key has. Set it again.")
    return key
