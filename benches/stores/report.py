"""Prints figures against their targets. A missed target is no failure, but a wrong answer is."""

failures: list[str] = []


def at_least(what: str, value: float, target: float) -> None:
    print(f"{what}: {value:,.2f} (at least {target:,}: {'met' if value >= target else 'MISSED'})")


def at_most(what: str, value: float, target: float) -> None:
    print(f"{what}: {value:,.2f} (at most {target:,}: {'met' if value <= target else 'MISSED'})")


def check(holds: bool, otherwise: str) -> None:
    if not holds:
        failures.append(otherwise)
        print(f"FAILED: {otherwise}")
