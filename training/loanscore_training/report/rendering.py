"""Fill in one of the report's templates."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_NO_FIGURE = "\N{EN DASH}"


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("loanscore_training.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = _figure
    return environment.get_template(template).render(values)


def _figure(value: object, form: str) -> str:
    """Format a number, as in `{{ rate | figure('.1%') }}`. None is shown as a dash."""
    return _NO_FIGURE if value is None else format(value, form)
