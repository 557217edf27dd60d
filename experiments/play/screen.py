"""Turns the moments of an episode into captioned frames, for a window or a GIF."""

import math
import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from ... import runtime
from ...errors import UsageError
from ...specs import Array
from ...store import atomic
from .episodes import Moment, View

_LEAST_SIDE = 256
_MARGIN, _LINE = 10, 22
_PAUSE_MS = 1000  # on an episode's last frame


class Frame(NamedTuple):
    image: Image.Image
    milliseconds: int


def frames(moments: Iterable[Moment], fps: float, model_name: str) -> Iterator[Frame]:
    font = ImageFont.load_default(14)
    for moment in moments:
        panels = [("Real", moment.real.picture, _score(moment.real))]
        if moment.observed is not None:
            panels.append(("Real observation", moment.observed, ""))
        if moment.imagined:
            panels.append((model_name, moment.imagined.picture, _score(moment.imagined)))
        pictures = [_enlarged(picture) for _, picture, _ in panels]
        widths = [max(picture.width, _LEAST_SIDE) + _MARGIN for picture in pictures]
        top, height = _LINE + _MARGIN // 2, max(picture.height for picture in pictures)
        image = Image.new("RGB", (sum(widths) + _MARGIN, 2 * top + height), "white")
        draw = ImageDraw.Draw(image)
        for i, (name, _, below) in enumerate(panels):
            left = _MARGIN + sum(widths[:i])
            image.paste(pictures[i], (left, top))
            draw.text((left, top - _LINE + 2), name, "black", font)
            draw.text((left, top + height + 4), below, "black", font)
        draw.text((widths[0], top - _LINE + 2), f"step {moment.step}", "black", font, anchor="ra")
        yield Frame(image, round(1000 / fps) + _PAUSE_MS * bool(moment.real.ending))


def save_gif(shown: Iterable[Frame], path: Path) -> None:
    def timed(frame: Frame) -> Image.Image:
        frame.image.info["duration"] = frame.milliseconds
        return frame.image

    images = map(timed, shown)
    with atomic.replacing(path) as file:
        next(images).save(file, "GIF", save_all=True, append_images=images, loop=0)


def check_display() -> None:
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    if sys.platform == "linux" and not any(map(os.environ.get, displays)):
        raise UsageError("there is no display to open a window on: save a GIF with --gif FILE.gif")


def show(shown: Iterable[Frame], title: str) -> None:
    """Returns at the last frame, or when the window is closed or Escape is pressed."""
    os.environ.update(runtime.QUIET | dict(os.environ))
    import pygame

    try:
        pygame.display.init()
        if pygame.display.get_driver() == "offscreen" and "SDL_VIDEODRIVER" not in os.environ:
            raise pygame.error("the display does not answer")
        pygame.display.set_caption(title)
        window = None
        for image, milliseconds in shown:
            window = window or pygame.display.set_mode(image.size)
            window.blit(pygame.image.frombytes(image.tobytes(), image.size, "RGB"), (0, 0))
            pygame.display.flip()
            until = time.monotonic() + milliseconds / 1000  # pygame's own clock is not started
            while (left := int(1000 * (until - time.monotonic()))) > 0:
                event = pygame.event.wait(left)
                escape = event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
                if escape or event.type == pygame.QUIT:
                    return
    except pygame.error as error:
        raise UsageError(f"cannot open a window ({error}): try --gif FILE.gif") from None
    finally:
        pygame.display.quit()


def _score(view: View) -> str:
    return ", ".join(filter(None, (f"return {round(view.total_reward, 2):zg}", view.ending)))


def _enlarged(picture: Array) -> Image.Image:
    image = Image.fromarray(picture)
    scale = math.ceil(_LEAST_SIDE / max(image.size))
    return image.resize((scale * image.width, scale * image.height), Image.Resampling.NEAREST)
