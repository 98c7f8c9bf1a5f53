"""The database in which workers share a study. No message from here holds its URL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
import sqlalchemy
from filelock import FileLock
from optuna.exceptions import ExperimentalWarning
from sqlalchemy.exc import ArgumentError, DBAPIError

from croton_models.errors import InputError

HEARTBEAT = 5  # seconds
PRESUMED_DEAD = 30  # seconds without one
SETUP_LOCK = int.from_bytes(b"croton")


def sqlite_file(path: Path) -> sqlalchemy.URL:
    return sqlalchemy.URL.create("sqlite", database=str(path), query={"timeout": "60"})


def postgresql_server(text: str) -> sqlalchemy.URL:
    try:
        url = sqlalchemy.make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # After an @ in a password, the rest of it would be taken for the host, and shown in errors.
    if not url or url.get_backend_name() not in ("postgres", "postgresql") or text.count("@") > 1:
        raise InputError(
            "--storage needs a URL like postgresql://USER@HOST/DATABASE, "
            "with %40 for any other @ in it"
        )
    return url.set(drivername="postgresql+psycopg")


@contextmanager
def opened_study(url: sqlalchemy.URL, name: str, subject: dict) -> Iterator[optuna.Study]:
    """The study of this name, begun now if it is new. `subject` is what its trials all share."""
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            with _one_at_a_time(url):
                storage = optuna.storages.RDBStorage(
                    url.render_as_string(hide_password=False),
                    engine_kwargs={"pool_pre_ping": True},
                    heartbeat_interval=HEARTBEAT,
                    grace_period=PRESUMED_DEAD,
                )
                study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
                _require_subject(study, subject)
            yield study
    except Exception as error:
        if cause := _drivers_error(error):
            raise InputError(f"cannot use the database {url.database}: {cause}") from None
        raise


def _drivers_error(error: BaseException | None) -> BaseException | None:
    """Optuna wraps it, and may then fail again as it tries to record the failure."""
    while error and not isinstance(error, DBAPIError):
        error = error.__context__
    return error.orig if isinstance(error, DBAPIError) else None


@contextmanager
def _one_at_a_time(url: sqlalchemy.URL) -> Iterator[None]:
    """Workers that start together would all try to create Optuna's tables."""
    if url.get_backend_name() == "sqlite":
        with FileLock(f"{url.database}.lock"):
            yield
    else:
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
            connection.execute(sqlalchemy.select(sqlalchemy.func.pg_advisory_xact_lock(SETUP_LOCK)))
            yield


def _require_subject(study: optuna.Study, subject: dict) -> None:
    if "subject" not in study.user_attrs and not study.trials:
        study.set_user_attr("subject", subject)
    earlier = study.user_attrs.get("subject", {})
    if changed := [name for name in earlier | subject if earlier.get(name) != subject.get(name)]:
        raise InputError(
            f"the study {study.study_name} was begun with other {', '.join(changed)}; "
            "pass the same to continue it, or another --study"
        )
