# %% [markdown]
# # From an idea to a figure
#
# Run `baseline demo` first, for the data, and `pip install ".[notebook]"`. Then run this file as a script, or open it
# as a notebook in VS Code or Jupytext, where each `# %%` starts a cell.

# %%
import matplotlib.pyplot as plt
import numpy as np

import baseline

data = baseline.Protocol("baseline-demo/data")
pipeline = baseline.Pipeline(extractor="lbphs", work="baseline-demo/work")
picture = data.validation.paths[0]

# %% What the detector finds, and what the extractor is given.
faces = pipeline.detect(picture)
print(baseline.to_dataframe(faces).iloc[:, :6])
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
left.imshow(baseline.draw(picture, faces))
right.imshow(np.hstack(pipeline.crops(picture)[:4]))
figure.savefig("faces.png")

# %% The stock system's scores, as a DataFrame.
stock = baseline.to_dataframe(baseline.read_scores(baseline.score(data, pipeline).files["scores"]))
print(stock.head())

# %% A first idea, in pandas: name only the larger faces.
large = stock[stock.width >= 100]

# %% A second idea, in NumPy: a subject's score is the cosine of their nearest training face.
gallery, probes = (baseline.load_features(data, pipeline, which=which) for which in ("training", "validation"))
unit = [features / np.linalg.norm(features, axis=1, keepdims=True) for features in (probes.features, gallery.features)]
cosines, subjects = unit[0] @ unit[1].T, np.unique(gallery.subjects[gallery.subjects >= 0])
similarities = np.column_stack([cosines[:, gallery.subjects == subject].max(1) for subject in subjects])
nearest = baseline.make_scores(probes.files, probes.boxes, probes.scores, subjects, similarities)
baseline.write_scores("nearest.txt", nearest)

# %% All three are rated without leaving memory.
labels = ["stock", r"width $\geq 100$", "nearest face"]
curves = baseline.evaluate("recognition", data, [stock, large, nearest], labels, points=[1, 5], resamples=1000)
print(baseline.to_dataframe(curves).pivot(index="label", columns="point", values="rate"))

figure, axes = plt.subplots(figsize=(5, 3.5), layout="constrained")
baseline.plot_curves(curves, axes, bands=True)
figure.savefig("curves.pdf")
baseline.write_table(curves, "rates.tex")
