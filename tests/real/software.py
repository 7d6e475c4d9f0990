"""All the programs, by name."""

from applications import APPLICATIONS
from stressors import STRESSORS
from suites import SUITES

EVERYTHING = {program.name: program for program in [*APPLICATIONS, *SUITES, *STRESSORS]}
