"""Renderers that know nothing of MuJoCo, in one worker. Each env shows a colour of its own."""

import json
from functools import partial

import numpy as np

import egl_doctor
from tests.vector.envs import Constant


class ModernGl(Constant):
    def __init__(self, colour):
        import moderngl

        super().__init__()
        self.context = moderngl.create_standalone_context(backend="egl")
        self.canvas = self.context.simple_framebuffer((1, 1))
        self.canvas.clear(*colour)

    def render(self):
        return list(self.canvas.read()[:3])


class Pyrender(Constant):
    """Replaces its renderer on every step, which terminates the display."""

    def __init__(self, colour):
        import pyrender

        super().__init__()
        self.scene = pyrender.Scene(bg_color=colour)
        self.scene.add(pyrender.PerspectiveCamera(1))
        self.new_renderer = partial(pyrender.OffscreenRenderer, 1, 1)
        self.renderer = self.new_renderer()

    def step(self, action):
        self.renderer.delete()
        self.renderer = self.new_renderer()
        return super().step(action)

    def render(self):
        return self.renderer.render(self.scene)[0][0, 0].tolist()


colours = [(1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0), (1.0, 1.0, 0.0)]
factories = list(map(partial, [ModernGl, Pyrender, ModernGl, Pyrender], colours))
with egl_doctor.make_vec(factories, workers=1) as envs:
    envs.reset()
    seen = [envs.render()]
    for _ in range(2):
        envs.step(envs.action_space.sample())
        seen.append(envs.render())
print(json.dumps({"seen": seen, "painted": np.multiply(colours, 255).tolist()}))
