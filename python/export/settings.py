"""What src/export/script.c writes at the top of a script, declared here so that the parts can be checked."""

ENVIRONMENT: "dict[str, str]"
FOLDER: str
PATH: str
FUNCTION: str
ARGUMENTS: "list[str]"
WORKLOAD: str
WINDOW_LINES: "list[int]"
FAILURE: str
FAILS_IN: str
EXCEPTION: str
ONE_ROUND_A_PROCESS: bool
FINALIZES: bool

# Each of these is there only with the part that reads it.
ALLOCATIONS: int
KEEPS_FAILING: bool
SANITIZER: str
SIGNAL: int
STACK_SIZE: int
TEST_THREADS: int
DRAWN: bytes
PACKAGE_SOURCE: str
