"""The errors for arguments outside a kernel's contract. They are raised before anything is launched."""


class Unsupported(Exception):
    """What the shims fall back on. Every other error reaches their caller."""


class UnsupportedType(Unsupported, TypeError):
    pass


class UnsupportedValue(Unsupported, ValueError):
    pass
