"""pydantic's complaints, as one line for a user."""

from pydantic import ValidationError

from service.names import NAME, NAME_IN_WORDS


def explain(error: ValidationError) -> str:
    """The first few problems in one line, without the values, which may be secret or huge."""
    problems = []
    for problem in error.errors()[:3]:
        key = ascii(".".join(map(str, problem["loc"]))[:80])[1:-1]
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            reason = "unknown key; check its spelling"
        elif problem.get("ctx", {}).get("pattern") == f"^{NAME}$":
            reason = f"use {NAME_IN_WORDS}"
        problems.append(f"`{key}`: {reason}." if key else f"{reason}.")
    return " ".join(problems)
