from .drivers import Driver as Driver
from .drivers import EmergencyBrakingDriver as EmergencyBrakingDriver
from .driving import DrivingEnv as DrivingEnv
from .replay import NuScenesEnv as NuScenesEnv
from .settings import DriverSettings as DriverSettings
from .settings import DriveSettings as DriveSettings
from .wrappers import PaintActor as PaintActor
from .wrappers import Purify as Purify
