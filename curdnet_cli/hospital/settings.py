"""The settings file that names where signed reports go."""

import os
import ssl
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydicom.charset import python_encoding

from curdnet_cli.errors import CurdnetError, explain
from curdnet_cli.hospital.network import tls_context

MAX_BYTES = 2**20
AE_TITLE = "CURDNET"


def checked_ae_title(title: str) -> str:
    """PS3.5 6.2."""
    title = title.strip()
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable()) or "\\" in title:
        raise ValueError("an AE title has 1 to 16 ASCII characters, and no backslash")
    return title


def _checked_charset(name: str) -> str:
    if name.upper() not in python_encoding:
        raise ValueError("give DICOM's name for it, such as GB18030, or ISO_IR 192 for UTF-8")
    return name.upper()


def _beside_the_settings(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True,
        max_length=64,
        pattern=r"^[^\\\n]*$",
    ),
]
AeTitle = Annotated[str, AfterValidator(checked_ae_title)]
File = Annotated[Path, AfterValidator(_beside_the_settings)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class _Destination(_Table):
    ca_file: File | None = None
    """Who signed the destination's certificate, if the system does not know them."""
    certificate: File | None = None
    key: File | None = None

    def tls_context(self) -> ssl.SSLContext:
        return tls_context(ssl.Purpose.SERVER_AUTH, self.certificate, self.key, self.ca_file)


class _Socket(_Destination):
    host: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w.:-]+$")]
    port: int = Field(ge=1, le=65535)
    tls: bool = False

    @model_validator(mode="after")
    def _has_tls_for_its_files(self) -> Self:
        if not self.tls and (self.ca_file or self.certificate or self.key):
            raise ValueError("its certificates would not be used. Add `tls = true`")
        return self


class DicomDestination(_Socket):
    kind: Literal["dicom"]
    ae_title: AeTitle
    calling_ae_title: AeTitle | None = None
    """Otherwise the title that the server receives under."""


class Hl7Destination(_Socket):
    kind: Literal["hl7"]
    application: Name = ""
    facility: Name = ""


class StowDestination(_Destination):
    kind: Literal["stow"]
    url: HttpUrl
    """The DICOMweb root."""
    username: str | None = None
    secret_env: str | None = None
    """The variable that holds the username's password or, with no username, a bearer token."""

    @model_validator(mode="after")
    def _has_its_secret(self) -> Self:
        if self.url.username or self.url.query or (self.username and not self.secret_env):
            raise ValueError("give a plain url, and a login as `username` and `secret_env`")
        if self.secret_env and not os.environ.get(self.secret_env):
            raise ValueError(f"the variable {self.secret_env} is not set")
        return self


Destination = DicomDestination | Hl7Destination | StowDestination


class HospitalSettings(_Table):
    institution: Annotated[Name, Field(min_length=1)]
    """The organization that a structured report names as having verified it."""
    assumed_charset: Annotated[str, AfterValidator(_checked_charset)] | None = None
    destinations: dict[Name, Annotated[Destination, Field(discriminator="kind")]] = {}


NO_SETTINGS = HospitalSettings(institution="Not stated")


def read_settings(path: Path) -> HospitalSettings:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise CurdnetError(f"{path} is not a settings file: it is missing, or over 1 MiB.")
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        settings = HospitalSettings.model_validate(document, context=path.parent)
    except ValidationError as error:
        raise CurdnetError(f"{path} has a mistake. {explain(error)}.") from error
    except (ValueError, RecursionError) as error:
        raise CurdnetError(f"{path} cannot be read: {error}. Save it as TOML in UTF-8.") from error
    for destination in settings.destinations.values():
        if destination.ca_file or destination.certificate:
            destination.tls_context()
    return settings
