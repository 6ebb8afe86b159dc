"""What the `finalizer` lever does with an object."""


# An exported script takes what follows.
def use(instance: object) -> None:
    """Prints the object and reads its attributes. Either may raise, and neither may crash."""
    members = [item for base in type(instance).__mro__[:-1] for item in vars(base).items()]
    names = [name for name, member in members if hasattr(member, "__set__") and not name.startswith("__")]
    for name in ["", *names]:
        try:
            getattr(instance, name) if name else repr(instance)
        except Exception:
            pass
