"""What only a real run could give: a picture, a report, a script's output, a stream."""


class Unknown:
    """Any part of it, and anything worked out from it, is unknown too. As a number it is 1."""

    def __call__(self, *args, **options):
        return self

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    __getitem__ = __enter__ = __neg__ = __matmul__ = __call__
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __call__
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __call__
    __lt__ = __le__ = __gt__ = __ge__ = __call__

    def __exit__(self, *error):
        return False

    def __iter__(self):
        return iter(())

    def __index__(self):
        return 1

    def __format__(self, specification):
        return "?"


UNKNOWN = Unknown()


def replace(owner, **replacements):
    """For good: each lesson has a process of its own."""
    for name, value in replacements.items():
        getattr(owner, name)  # a name that a library has dropped must not pass unnoticed
        setattr(owner, name, value)


def make_unknown(owner, *names):
    replace(owner, **dict.fromkeys(names, UNKNOWN))


def drop_comparisons(testing):
    make_unknown(testing, *(name for name in dir(testing) if name.startswith("assert_")))
