"""Welding, joining and bridging."""

import math

import meshes
import pytest
import torch
import trimesh
from clouds import rand
from hypothesis import given
from hypothesis import strategies as st
from meshes import Mesh, all_pairs, distances, excess, mesh, rectangle, straight, vector

from torch_geodesic import THESIS_MESH_OPTIONS, Surface

APART = {"join": "none", "bridge": "none"}


def pieces(shape, **options):
    return Surface.from_mesh(*shape, **options).num_pieces


def between(shape, a, b, **options):
    return float(distances(shape, points=vector([a, b]), **options)[0, 1])


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_a_soup_measures_like_the_mesh_it_came_from(noise, device):
    shape = meshes.bumpy(2)
    pos, face = shape.soup()
    soup = Mesh(pos + noise * rand(len(pos), 3), face).to(device)
    original = shape.face.t().flatten()
    expected = distances(shape)[original][:, original]
    torch.testing.assert_close(distances(soup, **APART), expected, rtol=0.01, atol=1e-5)


def test_flipped_repeated_and_degenerate_faces_change_nothing():
    pos, face = shape = meshes.bumpy(2)
    flipped = torch.where(torch.arange(face.size(1)) % 3 == 0, face.flip(0), face)
    degenerate = torch.tensor([[0, 0, 3], [5, 5, 5], [7, 90, 7]]).t()
    messy = Mesh(pos, torch.cat([degenerate, flipped, face[:, ::2], face.roll(1, 0)], dim=1))
    torch.testing.assert_close(distances(messy), distances(shape))


def test_unused_vertices_have_their_rows_and_do_not_count_towards_the_size():
    shape = rectangle() + rectangle((3, 0, 0))
    unused = mesh([[1, 1, 0], [0.5, 0.5, 0], [1e9, 0, 0]], [])
    found = distances(shape + unused)
    assert torch.equal(found[:8, :8], distances(shape))
    assert torch.equal(found[8], found[3])  # a copy of a vertex is that vertex
    assert found[9:].isfinite().nonzero().tolist() == [[0, 9], [1, 10]]


def test_three_faces_on_one_edge():
    pos = [[0, 0, -1], [0, 0, 1], [1, 0, 0], [0, 2, 0], [-3, 0, 0]]
    book = mesh(pos, [[0, 1, 2], [0, 1, 3], [1, 0, 4]])
    expected = vector([[0, 3, 4], [3, 0, 5], [4, 5, 0]])
    torch.testing.assert_close(distances(book)[2:, 2:], expected)
    torch.testing.assert_close(distances(book.soup())[2::3, 2::3], expected)


def test_faces_of_no_area_are_crossed():
    # The second face closes a T-junction; the last two hold an edge of no length.
    pos = [[0, -1, 0], [0, 1, 0], [0, 0.3, 0], [-1, 0, 0], [1, 0, 0], [1, 0, 0], [2, 0.5, 0]]
    shape = mesh(pos, [[0, 1, 3], [0, 1, 2], [0, 2, 4], [2, 1, 5], [2, 4, 5], [1, 5, 6]])
    torch.testing.assert_close(distances(shape)[3, :6], straight(shape.pos)[3, :6])


def test_paths_cross_t_junctions():
    shape = rectangle(cells=(2, 3)) + rectangle((1, 0, 0), cells=(3, 7))
    error = excess(distances(shape, **APART), straight(shape.pos))
    assert -1e-7 < error.min() <= error.mean() < 0.01


def test_a_seam_within_one_piece_is_closed():
    tube = meshes.ribbon(meshes.arc(2 * math.pi, 40), 1.0, cells=3)
    assert distances(tube)[4, -8] == pytest.approx(4 * math.sin(math.pi / 40))


@pytest.mark.parametrize("cells", [(1, 1), (9, 7)])
@pytest.mark.parametrize("bottom", [-1, 0, 2e-4], ids=["crossing", "touching", "nearly"])
def test_parts_are_joined_all_along_where_they_meet(cells, bottom):
    floor = rectangle((-1, -1, 0), (2, 0, 0), (0, 2, 0), cells)
    wall = rectangle((0.1, -0.9, bottom), (0, 1.8, 0), (0, 0, 1 - bottom), cells)
    shape = floor + wall
    for y, other in [(-0.8, -0.8), (0.03, 0.03), (0.8, 0.2)]:
        found = between(shape, [-0.4, y, 0], [0.1, other, 0.5], bridge="none")
        assert found == pytest.approx(math.hypot(1, y - other), rel=0.03)
    corners = distances(shape)[0, shape.nearest(0.1, 0.9, 1)]
    assert corners == pytest.approx(math.hypot(2.1, 1.9), rel=0.02)
    assert pieces(shape, **APART) == 2


def test_a_leg_is_joined_to_both_faces_of_the_plate_it_pierces():
    shape = meshes.box(2, 2, 0.01) + meshes.box(0.1, 0.1, 1)
    found = between(shape, [0.3, 0, 0.005], [0.3, 0, -0.005])
    assert found == pytest.approx(0.51, rel=0.02)


def test_overlapping_sheets_are_one():
    shape = rectangle(cells=(3, 2)) + rectangle((0.5, 0.25, 0), v=(0, 0.5, 0))
    assert between(shape, [0.1, 0.5, 0], [1.4, 0.5, 0]) == pytest.approx(1.3, rel=0.01)


def test_a_sheet_held_twice_takes_all_points_on_one_copy():
    front = rectangle(u=(1, 0.2, 0.3), v=(-0.2, 1, 0.7))
    both = Mesh(front.pos, torch.cat([front.face, torch.tensor([[0, 1, 2], [1, 3, 2]]).t()], dim=1))
    points = meshes.sample(front, 200).float()
    assert excess(distances(both, points=points), straight(points)).mean() < 0.02


@pytest.mark.parametrize("on_points", [False, True])
def test_a_mesh_that_touches_itself_gets_no_shortcut(on_points):
    shape = meshes.teardrop()
    path = shape.pos[::5]
    around = float(path[9:52].diff(dim=0).norm(dim=1).sum())
    ends = [9 * 5, 51 * 5]
    options, (a, b) = ({"points": shape.pos[ends]}, (0, 1)) if on_points else ({}, ends)
    assert distances(shape, **options)[a, b] == pytest.approx(around, rel=1e-6)
    assert distances(shape, join="all", **options)[a, b] < 0.1 * around


def test_a_soup_of_one_body_that_crosses_itself_gets_no_shortcut():
    turn = meshes.steps(-2.2, 2.2, 47)
    path = torch.stack([(2 * turn).sin(), turn.cos()], dim=1)
    soup = meshes.ribbon(path, 0.5).soup() + rectangle((9, 0, 0))
    found = between(soup, [*path[0], 0], [*path[-1], 0])
    assert found == pytest.approx(float(path.diff(dim=0).norm(dim=1).sum()), rel=1e-6)


def test_separate_objects_stay_apart():
    triangle = mesh([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])
    assert distances(triangle + triangle.moved(0, 0, 1))[:3, 3:].isinf().all()
    # Each gap is small for the row, but not for the balls on its two sides.
    row = sum((meshes.ball(0).moved(3 * i, 0, 0) for i in range(1, 30)), meshes.ball(0))
    assert pieces(row) == 30


def together(*shapes):
    return sum(shapes[1:], shapes[0])


def table(gap, leg=0.1):
    places = [(x, y, -0.55 - gap) for x in (-0.8, 0.8) for y in (-0.4, 0.4)]
    return together(meshes.box(2, 1, 0.1), *(meshes.box(leg, leg, 1).moved(*p) for p in places))


def character(gap):
    def limb(x, z):
        shape = meshes.from_trimesh(trimesh.creation.capsule(0.6, 0.12, count=[8, 8]))
        return shape.moved(x, 0, z)

    arms = [limb(side * (0.42 + gap), 0) for side in (-1, 1)]
    legs = [limb(side * 0.17, -0.82 - gap) for side in (-1, 1)]
    head = meshes.ball().moved(0, 0, 0.65 + gap, scale=0.25)
    return together(meshes.box(0.6, 0.3, 0.8), head, *arms, *legs)


def fine_cube():
    return meshes.from_trimesh(
        trimesh.creation.box().subdivide().subdivide().subdivide().subdivide()
    )


BALL = meshes.ball(3)
HOLED = Mesh(BALL.pos, BALL.face[:, 3:])
SCENES = {
    "two balls": (BALL + BALL.moved(2.09, 0, 0), 2),
    "that touch": (BALL + BALL.moved(2, 0, 0), 2),
    "that graze": (BALL + BALL.moved(1.98, 0, 0), 2),
    "as a soup": ((BALL + BALL.moved(2.01, 0, 0)).soup(), 2),
    "with holes": (HOLED + HOLED.moved(2.05, 0, 0), 2),
    "of two sizes": (BALL + BALL.moved(1.35, 0, 0, scale=0.3), 2),
    "and a crumb between": (
        together(BALL, BALL.moved(2.1, 0, 0), BALL.moved(1.05, 0, 0, scale=0.05)),
        2,
    ),
    "nine balls": (together(*(BALL.moved(i // 3 * 2.05, i % 3 * 2.05, 0) for i in range(9))), 9),
    "hollow shell": (BALL + BALL.moved(0, 0, 0, scale=0.97), 2),
    "stacked rings": (meshes.torus() + meshes.torus().moved(0, 0, 0.6), 2),
    "two tables": (table(0) + table(0).moved(2.05, 0, 0), 2),
    "snowman": (BALL + BALL.moved(0, 0, 1.5, scale=0.8), 1),
    "stacked cubes": (fine_cube() + fine_cube().moved(0.01, 0.02, 1), 1),
    "ball with a knob": (BALL + BALL.moved(1.12, 0, 0, scale=0.1), 1),
    "table": (table(0), 1),
    "with loose legs": (table(0.02), 1),
    "with thick loose legs": (table(0.02, leg=0.3), 1),
    "with a loose second top": (table(0) + meshes.box(2, 1, 0.1).moved(0, 0, 0.104), 1),
    "character": (character(-0.05), 1),
    "with limbs that graze": (character(0), 1),
    "with loose limbs": (character(0.02), 1),
}


@pytest.mark.parametrize("name", SCENES)
def test_objects_stay_apart_and_keep_their_parts(name):
    shape, count = SCENES[name]
    assert pieces(shape) == count
    assert pieces(shape, points=meshes.sample(shape, 500)) == count
    assert pieces(shape, bridge="objects") == 1


def test_parts_of_thousands_of_strips_are_joined_all_round():
    shaft = meshes.cylinder(1500)
    shape = shaft + shaft.moved(0, 0, 2, scale=[0.5, 0.5, 1])
    turn = meshes.steps(0, 6, 12)
    ring = torch.stack([turn.cos(), turn.sin(), 0 * turn], dim=1)
    points = torch.cat([0.9 * ring + vector([0, 0, 1.5]), 0.5 * ring + vector([0, 0, 2.1])])
    found = distances(shape, points=points, bridge="none").diagonal(len(ring))
    torch.testing.assert_close(found, torch.ones_like(found), rtol=0.04, atol=0)


def test_near_pieces_get_one_bridge_where_they_are_closest():
    wedge = rectangle() + rectangle((0, 0, 0.01), u=(1, 0, 0.02), v=(0, 1, 0.02))
    below, above = [1, 1, 0], [1, 1, 0.05]
    assert between(wedge, below, above) == pytest.approx(2 * math.sqrt(2) + 0.01, rel=1e-3)
    assert between(wedge, below, above, bridge="all") == pytest.approx(0.05)
    assert between(wedge, below, above, bridge="none") == math.inf
    assert between(wedge, below, above, max_gap=0.01) == math.inf


def test_a_bridge_may_start_inside_an_edge():
    a = mesh([[-1, 0, 0], [1, 0, 0], [0, 0, -1]], [[0, 1, 2]])
    b = mesh([[0, -1, 0.05], [0, 1, 0.05], [0, 0, 1]], [[0, 1, 2]])
    assert distances(a + b)[2, 5] == pytest.approx(2)


def test_a_chain_of_small_pieces_joins_the_large_one():
    beads = [meshes.box(0.02, 0.02, 0.02).moved(0.55 + 0.05 * i, 0, 0) for i in range(8)]
    assert pieces(sum(beads, meshes.box(1, 1, 1))) == 1


def test_the_thesis_options_bridge_wherever_pieces_pass_and_snap_the_points():
    pair = rectangle() + rectangle((0, 0, 0.05))
    points = meshes.sample(pair, 300)
    error = excess(distances(pair, points=points, **THESIS_MESH_OPTIONS), straight(points))
    assert error.min() > -1e-7
    assert 0.02 < error.mean() < 0.2  # edges alone, which zigzag
    assert excess(distances(pair, points=points), straight(points)).mean() > 0.5
    snapped = between(rectangle(), [0.1, 0.1, 0], [0.9, 0.1, 0], snap=True)
    assert snapped == pytest.approx(1)


@given(
    seed=st.integers(0, 2**31),
    vertices=st.integers(3, 30),
    faces=st.integers(1, 40),
    lattice=st.sampled_from([1, 2, 4, 10**6]),
    flatness=st.sampled_from([1, 1e-4, 1e-9, 0]),
    loose=st.booleans(),
    options=st.sampled_from([{}, {"join": "all"}, APART, {"tolerance": None, "bridge": "all"}]),
)
def test_any_triangles_give_a_valid_surface(
    seed, vertices, faces, lattice, flatness, loose, options
):
    pos = (lattice * rand(vertices, 3, seed=seed).double()).round() * vector([1, 1, flatness])
    shape = Mesh(pos, (vertices * rand(3, faces, seed=seed + 1)).long())
    pos, face = shape.soup() if loose else shape
    surface = Surface.from_mesh(pos, face, **options)

    again = Surface.from_edges(pos, surface.edge_index, length=surface.length)
    assert torch.equal(again.edge_index, surface.edge_index)
    found = all_pairs(surface)
    assert (found >= straight(pos) * (1 - 1e-9)).all()
    a, b, c = pos[face]
    has_area = torch.linalg.cross(b - a, c - a).norm(dim=1) > 1e-3 * lattice**2
    assert found[face[0], face[1]][has_area].isfinite().all()
