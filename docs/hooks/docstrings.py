"""A Griffe extension that fits the docstrings to the API reference."""

import logging
import re

import griffe

EXAMPLE = re.compile(r"^( *)>>> .*(?:\n.+)*", re.M)
MADE_BY_USERS = {"Case", "Kind", "ThreadedTask"}


class FailOnWarning(logging.Handler):
    """Fails the build on a wrong name under `Args:` and the like, which Zensical only prints."""

    def emit(self, record):
        raise ValueError(record.getMessage())


logging.getLogger("mkdocs.plugins.griffe").addHandler(FailOnWarning(logging.WARNING))


class Reference(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:  # Markdown would take a bare example for a quotation
            obj.docstring.value = EXAMPLE.sub(r"\1```pycon\n\g<0>\n\1```", obj.docstring.value)

    def on_class(self, *, cls, **_):
        if "NamedTuple" in map(str, cls.bases):
            cls.set_member("__init__", constructor_of(cls))
        # Parsed now, while `Args:` and `Attributes:` can still take their types from the members.
        sections = cls.docstring.parsed if cls.docstring else []
        described = {
            entry.name
            for section in sections
            if section.kind.value in {"attributes", "parameters"}
            for entry in section.value
        }
        for name, member in list(cls.members.items()):
            if member.has_docstring or (name == "__init__" and cls.name in MADE_BY_USERS):
                continue
            # Special methods are plumbing, and so is a constructor such as `Plan`'s or `Kernel`'s.
            if name.startswith("__") or name in described:
                cls.del_member(name)


def constructor_of(named_tuple):
    """Makes the `__init__` that takes a named tuple's fields, which Griffe does not know of."""
    fields = [
        griffe.Parameter(name, annotation=field.annotation, default=field.value)
        for name, field in named_tuple.members.items()
        if not field.is_alias and field.is_attribute
    ]
    return griffe.Function("__init__", parameters=griffe.Parameters(*fields))
