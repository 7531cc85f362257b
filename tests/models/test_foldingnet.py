import torch

import pcgen


def test_its_folds_have_the_published_widths():
    model = pcgen.create_model("foldingnet")
    assert sum(each.numel() for each in [*model.first.parameters(), *model.second.parameters()]) == 1_056_262


def test_the_first_fold_reads_the_papers_grid_and_the_second_reads_the_first():
    model, calls = pcgen.create_model("foldingnet", encoder="pointnet", hidden=[8]), []
    for fold in (model.first, model.second):
        fold.register_forward_hook(lambda _, arguments, output: calls.append((arguments[1], output)))
    output = model(pcgen.Inputs(points=torch.rand(2, 20, 3), num_points=2025))
    (grid, surface), (read, points) = calls
    axis = torch.linspace(-0.3, 0.3, 45)
    torch.testing.assert_close(grid[0].T, torch.cartesian_prod(axis, axis))
    assert read is surface and torch.equal(output.points, points[:, 0])
