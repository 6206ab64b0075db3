"""The test suite. It is a package so that its modules can share tables and checkers."""

import os
import sys
from importlib.util import module_from_spec, spec_from_file_location

# `.ci/sanitize` names a build of the native core that takes the installed one's place.
if core_path := os.environ.get("JAXTREE_CORE"):
    spec = spec_from_file_location("jaxtree._native", core_path)
    sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
