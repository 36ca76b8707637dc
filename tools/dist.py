"""Makes a release in FOLDER, one step at a time. docs/releasing.md describes the steps and the RELEASE_ variables."""

import argparse
import sys
from pathlib import Path
from subprocess import CalledProcessError

from release import build, package, project, registry, signature

STEPS = {
    "build": build.optimized,
    "take-debug": build.take_debug,
    "package": package.everything,
    "sign": signature.sign_with_configured_key,
    "push": registry.push,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "steps", nargs="*", metavar="step", help=f"any of {', '.join(STEPS)}; none only checks versions"
    )
    arguments = parser.parse_args()
    if unknown := [step for step in arguments.steps if step not in STEPS]:
        parser.error(f"there is no step {unknown[0]}")
    project.check_versions()
    dist = project.Dist(arguments.folder.resolve())
    try:
        for step in arguments.steps:
            STEPS[step](dist)
    except CalledProcessError as error:
        sys.exit(str(error))
    for note in dist.notes:
        print(note)


if __name__ == "__main__":
    main()
