"""The values that `options` sets."""

from dataclasses import dataclass


@dataclass
class _Settings:
    progress: bool = True
    threads: int = 0
    digits: int = 7


settings = _Settings()
