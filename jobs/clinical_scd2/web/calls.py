"""What the web server and its worker say to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from clinical_scd2.config.dimension import Config

Right = Literal["read", "send", "close", "decide"]  # to decide, one must also be among the approvers
ALL_RIGHTS: frozenset[Right] = frozenset({"read", "send", "close", "decide"})


@dataclass(frozen=True)
class Visitor:
    """Somebody who has logged in. The ledger records their `name`."""

    name: str
    groups: tuple[str, ...] = ()
    rights: frozenset[Right] = frozenset()
    can_sign_out: bool = False


class Upload(NamedTuple):
    name: str
    data: bytes


@dataclass(frozen=True)
class PageCall:
    page: str  # a function of `web.pages`, as "send.upload"
    config: Config
    home: str
    engine: str
    visitor: Visitor
    base: str = ""  # the path under which the app is served
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of the address or the form
    upload: Upload | None = None


@dataclass(frozen=True)
class PageResult:
    """A page, a file to download under `file_name`, or a redirect to the app's path `location`."""

    body: bytes = b""
    status: int = 200
    media_type: str = "text/html"
    file_name: str = ""
    location: str = ""
    has_own_policy: bool = False  # the page names the scripts that it may run, as the report does
