"""The `migrate` command."""

from afterword.admin.cli.offline import server_stopped
from afterword.cli.arguments import JsonArguments, positional
from afterword.cli.command import Commands
from afterword.cli.output import print_result
from afterword.model.errors import Invalid
from afterword.redaction.cleaning import clean
from afterword.store import migrate as store_migrate
from afterword.support.data_dir import find_data_dir
from afterword.support.settings import load_settings
from afterword.text.strings import counted

commands = Commands()


class MigrateArguments(JsonArguments):
    to: str = positional("TO", "postgres, or local for this data dir", choices=("postgres", "local"))


@commands.add("migrate", MigrateArguments)
def migrate(arguments: MigrateArguments) -> None:
    """Copy the whole store to PostgreSQL or back, and check the copy."""
    data_dir = find_data_dir()
    if not (url := load_settings(data_dir).database_url):
        raise Invalid(
            "No database is named.", fix="Set AFTERWORD_DATABASE_URL to postgresql://user:password@host/name."
        )
    with server_stopped(data_dir):
        moved = (store_migrate.to_postgres if arguments.to == "postgres" else store_migrate.to_local)(
            data_dir, url, clean
        )
    amounts = [
        counted(moved.memories, "memory", "memories"),
        counted(moved.events, "event"),
        counted(moved.vectors, "vector"),
    ]
    place = f"to {moved.database}" if arguments.to == "postgres" else f"from {moved.database} to {data_dir}"
    lines = [f"Copied {', '.join(amounts)} {place}, and checked the copy against the original."]
    if arguments.to == "postgres":
        lines.append(f"This data dir now uses the database, whose URL is kept in {data_dir.database_url}.")
    else:
        lines.append("Unset `database_url` to use it. The database is unchanged.")
    if moved.set_aside:
        lines.append(f"What was here, with any other files in the wiki, is in {moved.set_aside}.")
    lines += [f"Warning: Not copied as it is: {warning}" for warning in moved.warnings]
    print_result(arguments, {**moved._asdict(), "verified": True}, "\n".join(lines))
