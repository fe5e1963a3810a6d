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
    from gkenap.config.load import HIDDEN, load_stack
    from gkenap.install.bundle import plan_and_bundle, redacted
    from gkenap.plan.build import LOCK_FILE, plan_stack
    from gkenap.sources.download import Downloads
    from gkenap.sources.kube_yaml import dump_manifests

    if as_json and manifests:
        raise click.UsageError("give --json or --manifests, not both")
    loaded = load_stack(stack)
    downloads = Downloads(loaded.folder / LOCK_FILE)
    if loaded.secret_keys:
        tell(
            f"Secrets in {', '.join(sorted(loaded.secret_keys))} are not decrypted here: each reads as {HIDDEN}, and "
            "an entry that is one is left out. If that leads to a refusal, use `pulumi preview`."
        )
    if as_json:
        click.echo(json.dumps(plan_stack(loaded, downloads=downloads).profile.to_dict(), indent=2))
    else:
        planned, bundle = plan_and_bundle(loaded, downloads)
        if manifests:
            click.echo(dump_manifests(map(redacted, bundle.in_order())), nl=False)
        else:
            print_plan(planned)
            print_stages(bundle)
    downloads.save()


@click.command()
@click.argument("stack")
@click.option("--update", is_flag=True, help="Download everything again, and accept whatever has changed.")
def lock(stack: str, update: bool) -> None:
    """Record the checksums of what STACK downloads in gkenap.lock, which is meant to be committed."""
    from gkenap.config.load import load_stack
    from gkenap.install.bundle import plan_and_bundle
    from gkenap.plan.build import LOCK_FILE
    from gkenap.sources.download import Downloads

    loaded = load_stack(stack)
    file = loaded.folder / LOCK_FILE
    downloads = Downloads(file, accept_changes=update)
    plan_and_bundle(loaded, downloads)
    downloads.save()
    say(f"{file} is up to date." if file.exists() else "This stack downloads nothing that needs a lock.")
