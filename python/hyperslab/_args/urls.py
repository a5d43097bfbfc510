"""Recognises URLs, and keeps their passwords and queries, often signatures, out of all that is shown."""

import re
import sys
from urllib.parse import unquote

# A scheme of one letter is a drive. fsspec chains schemes with "::".
_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]+://")
# A password whose "/", "?" or "#" is not escaped shows as a port that is no number.
_USER = re.compile(
    r"(?<=://)(?:[^/?#:\[@]*:(?!\d*(?:[/?#]|$)|:)[^@]*@(?:[^/?#]*@)?|[^/?#]*:[^/?#]*@)"
    r"|(?:(?<=http://)|(?<=https://))[^/?#]*@",
    re.IGNORECASE,
)
_URL_IN_TEXT = re.compile(r"\w+://\S+?(?=['\"]?[>),:;]*(?:\s|$))")
_QUERY_IN_TEXT = re.compile(r"\?[^\s'\"]+")


def is_remote(source: object) -> bool:
    """Whether it is a URL or a file object of fsspec's."""
    if isinstance(source, str):
        return "://" in source and _URL.match(source) is not None
    spec = sys.modules.get("fsspec.spec")
    return spec is not None and isinstance(source, spec.AbstractBufferedFile)


def shown_name(name: str) -> str:
    """A path as it is, and a URL without its password and query. Messages and reports use this."""
    return shown(name) if is_remote(name) else name


def shown(url: str) -> str:
    """The URL, or the chain of URLs, without its secrets."""
    return _USER.sub("", url).partition("?")[0]


def with_urls_shown(text: str) -> str:
    return _URL_IN_TEXT.sub(lambda found: shown(found[0]), text)


def scrubbed(text: str, url: str) -> str:
    """Another library's message without the secrets of this URL, or of any that it was redirected to."""
    query = _USER.sub("", url).partition("?")[2]
    passwords = [user[:-1].partition(":")[2] for user in _USER.findall(url)]
    text = text.replace(url, shown(url))
    for secret in (query, unquote(query)) if query else ():
        text = text.replace(f"?{secret}", "")
    text = _QUERY_IN_TEXT.sub("", with_urls_shown(text))
    for password in filter(None, passwords):
        for secret in (password, unquote(password)):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text
