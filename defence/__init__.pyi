from .settings import DefenceSettings as DefenceSettings
from .settings import GuardSettings as GuardSettings
from .settings import RopoSettings as RopoSettings
from .settings import SicaSettings as SicaSettings
from .training import Hardening as Hardening
from .training import harden as harden
