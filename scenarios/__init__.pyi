from .doctor import diagnose as diagnose
from .loading import load_scenario as load_scenario
from .loading import load_sweep as load_sweep
from .running import run_scenario as run_scenario
from .running import run_sweep as run_sweep
from .schema import Scenario as Scenario
from .shipped import shipped_scenarios as shipped_scenarios
from .stages import Run as Run
