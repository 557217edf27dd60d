"""What a run keeps on disk: its folder, checkpoints and metrics."""

from ..errors import require_unix

require_unix()  # before `import fcntl` fails
