"""The platform engineer's commands. None of them needs credentials or a cluster."""

import click

from gkenap.cli.terminal import say, tell


@click.command()
@click.argument("stack")
@click.option("--json", "as_json", is_flag=True, help="Print the Profile, less the connection.")
@click.option("--manifests", is_flag=True, help="Print every Kubernetes object, in install order. Secrets are hidden.")
def plan(stack: str, as_json: bool, manifests: bool) -> None:
    """Show the limits, quotas, install stages and worst-case cost of STACK, a name or a stack file."""
    import json

    from gkenap.cli.plan_report import print_plan, print_stages
    from gkenap.config.load import load_stack
    from gkenap.install.bundle import make_bundle, redacted
    from gkenap.plan.build import LOCK_FILE, plan_stack
    from gkenap.sources.download import Downloads
    from gkenap.sources.kube_yaml import dump_manifests

    if as_json and manifests:
        raise click.UsageError("give --json or --manifests, not both")
    loaded = load_stack(stack)
    downloads = Downloads(loaded.folder / LOCK_FILE)
    planned = plan_stack(loaded, downloads=downloads)
    if loaded.secret_keys and not as_json:
        keys = ", ".join(sorted(loaded.secret_keys))
        tell(f"Secrets in {keys} are not decrypted here. Objects whose whole content is one are left out.")
    if as_json:
        click.echo(json.dumps(planned.profile.to_dict(), indent=2))
    elif manifests:
        click.echo(dump_manifests(map(redacted, make_bundle(loaded, planned, downloads).in_order())), nl=False)
    else:
        print_plan(planned)
        print_stages(make_bundle(loaded, planned, downloads))
    downloads.save()


@click.command()
@click.argument("stack")
@click.option("--update", is_flag=True, help="Download everything again, and accept whatever has changed.")
def lock(stack: str, update: bool) -> None:
    """Record the checksums of what STACK downloads in gkenap.lock, which is meant to be committed."""
    from gkenap.config.load import load_stack
    from gkenap.install.bundle import make_bundle
    from gkenap.plan.build import LOCK_FILE, plan_stack
    from gkenap.sources.download import Downloads

    loaded = load_stack(stack)
    file = loaded.folder / LOCK_FILE
    downloads = Downloads(file, accept_changes=update)
    make_bundle(loaded, plan_stack(loaded, downloads=downloads), downloads)
    downloads.save()
    say(f"{file} is up to date." if file.exists() else "This stack downloads nothing that needs a lock.")
