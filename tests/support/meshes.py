"""Generated meshes, as float64 ``pos [N, 3]`` and ``face [3, F]``."""

import math
from typing import NamedTuple

import torch
import trimesh
from clouds import rand

from torch_geodesic import Surface, geodesic_distance


class Mesh(NamedTuple):
    pos: torch.Tensor
    face: torch.Tensor

    def moved(self, *offset, scale=1.0):
        return Mesh(self.pos * torch.tensor(scale).double() + vector(offset), self.face)

    def soup(self):
        """Every triangle on vertices of its own, as in an STL file."""
        corners = self.face.t().flatten()
        return Mesh(self.pos[corners], torch.arange(len(corners)).view(-1, 3).t())

    def nearest(self, *point):
        return int((self.pos - vector(point)).norm(dim=1).argmin())

    def to(self, device):
        return Mesh(self.pos.to(device), self.face.to(device))

    def __add__(self, other):
        face = torch.cat([self.face, other.face + len(self.pos)], dim=1)
        return Mesh(torch.cat([self.pos, other.pos]), face)


def vector(values):
    return torch.tensor(values, dtype=torch.float64)


def mesh(pos, triangles):
    return Mesh(vector(pos), torch.tensor(triangles, dtype=torch.long).view(-1, 3).t())


def sheet(grid):
    """The mesh on ``[rows, columns, 3]`` points."""
    index = torch.arange(grid.shape[:2].numel()).view(grid.shape[:2])
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    face = torch.stack([a, b, c, a, c, d], dim=-1).view(-1, 3).t()
    return Mesh(grid.reshape(-1, 3).double(), face)


def steps(start, end, count):
    return torch.linspace(start, end, count + 1, dtype=torch.float64)


def rectangle(origin=(0, 0, 0), u=(1, 0, 0), v=(0, 1, 0), cells=(1, 1)):
    s, t = steps(0, 1, cells[0]).view(-1, 1, 1), steps(0, 1, cells[1]).view(1, -1, 1)
    return sheet(vector(origin) + s * vector(u) + t * vector(v))


def ribbon(path, width, cells=1):
    """The sheet that a path ``[n, 2]`` in the x-y plane sweeps along z."""
    flat = torch.nn.functional.pad(path.double(), (0, 1))
    return sheet(flat[:, None] + steps(0, width, cells)[:, None] * vector([0, 0, 1]))


def arc(angle, count):
    turn = steps(0, angle, count)
    return torch.stack([turn.cos(), turn.sin()], dim=1)


def from_trimesh(shape):
    return Mesh(torch.tensor(shape.vertices), torch.tensor(shape.faces).t())


def box(*size):
    return from_trimesh(trimesh.creation.box(size))


def ball(subdivisions=2):
    return from_trimesh(trimesh.creation.icosphere(subdivisions))


def bumpy(subdivisions=3):
    """A closed surface with hills, saddles and uneven triangles."""
    pos, face = ball(subdivisions)
    pos = pos + 0.3 * 0.5**subdivisions * rand(len(pos), 3, dtype=torch.float64)
    return Mesh(pos * (1 + 0.25 * (4 * pos).sin().prod(dim=1, keepdim=True)), face)


def torus():
    return from_trimesh(trimesh.creation.torus(1, 0.3, major_sections=40, minor_sections=10))


def cylinder(strips=100):
    """As CAD programs make it: thin triangles from end to end, and fans for caps."""
    return from_trimesh(trimesh.creation.cylinder(1, 3, sections=strips))


def teardrop():
    """A ribbon that loops round and touches itself, vertex on vertex, along x = y = 0."""
    turn = steps(-0.75 * math.pi, 0.75 * math.pi, 60)
    path = torch.stack([turn.cos() ** 2 * turn.sin(), turn.cos()], dim=1)
    path[[10, 50]] = 0
    return ribbon(path, 0.5, cells=4)


def sample(shape, count):
    surface = trimesh.Trimesh(shape.pos.numpy(), shape.face.t().numpy(), process=False)
    return torch.tensor(trimesh.sample.sample_surface(surface, count, seed=0)[0])


def all_pairs(surface):
    """Of a single example."""
    return geodesic_distance(surface, torch.arange(surface.num_nodes, device=surface.device)).cpu()


def distances(shape, **options):
    return all_pairs(Surface.from_mesh(*shape, **options))


def straight(pos):
    return (pos[:, None] - pos).norm(dim=2)


def excess(found, truth):
    """The relative error of each pair that is apart."""
    apart = truth > 1e-9
    return found[apart] / truth[apart] - 1
