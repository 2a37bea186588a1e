"""Tasks for reading R's files, tidy tables, documents and saved models."""

from functools import partial

from everyday import survey
from harness import Code, Task, as_r, ours, r
from regression import ALL, FEW, FOUR, STATSMODELS, additive, linear

SMALL, LARGE = partial(linear, 200), partial(linear, 200_000)
WRITE_RDS = "import rdata\nrdata.write_rds('d.rds', d)"
WRITE_TEXT = """import os, numpy, rdata
os.path.exists('d.rds') or rdata.write_rds('d.rds', numpy.array([f'id{i}' for i in range(200_000)]))"""
WRITE_RDATA = """import rdata
rdata.write_rda('d.RData', {'survey': d.astype({'job': object})})"""
THREE_MODELS = f"models = [lm(f, d) for f in ('y ~ x0', {FEW!r}, {ALL!r})]"
FOREST = "randomForest(y ~ ., d, ntree = 100)"
OUR_FOREST = "m = randomForest('y ~ .', d, ntree=100)"
SKLEARN_FOREST = """import joblib
from sklearn.ensemble import RandomForestRegressor
m = RandomForestRegressor(max_features=1 / 3, min_samples_split=6, n_jobs=-1)
m.fit(d.drop(columns=['y', 'g']), d['y'])"""
AFRESH = "from dataclasses import replace"  # a copy of a model has nothing cached
OLS = f"{STATSMODELS}\nm = smf.ols({FEW!r}, d).fit()"


def lm_task(name, data, formula, timed, peers):
    fit = f"m <- lm({formula}, d)"
    peers = {k: r("broom", c, fit) if isinstance(c, str) else c for k, c in peers.items()}
    return Task(name, data, ours(timed, f"{AFRESH}\nm = lm({formula!r}, d)"), peers)


def broom_tasks(kind, data, fit, many):
    def task(name, rows, timed, r_timed):
        peer = r("broom", r_timed, "library(mgcv); m <- " + as_r(fit))
        own = ours(f"m = replace(m); {timed}", f"{AFRESH}\nm = {fit}")
        return Task(f"{name} of a {kind}, {rows:,} rows", partial(data, rows), own, {"broom": peer})

    return [
        task("tidy and glance", 400, "tidy(m), glance(m)", "{tidy(m); glance(m)}"),
        task("augment", many, "augment(m)", "augment(m)"),
    ]


TITLE = "Files and tables"
TASKS = [
    Task(
        "readRDS, 200k × 28",
        LARGE,
        ours("readRDS('d.rds')", WRITE_RDS),
        {"R": r("base", "readRDS('d.rds')"), "rdata": Code(WRITE_RDS, "rdata.read_rds('d.rds')")},
    ),
    Task(
        "readRDS, 200k strings",
        lambda: linear(1),
        ours("readRDS('d.rds')", WRITE_TEXT),
        {"rdata": Code(WRITE_TEXT, "rdata.read_rds('d.rds')"), "R": r("base", "readRDS('d.rds')")},
    ),
    Task(
        "`load` of an .RData file, 100k rows of mixed types",
        partial(survey, 100_000),
        ours("load('d.RData')", WRITE_RDATA),
        {"R": r("base", "load('d.RData')")},
    ),
    Task(
        "`make_names`, 10k headers",
        lambda: linear(1),
        ours(
            "make_names(x, unique=True)", "x = [f'Q{i % 9000}: price ($)' for i in range(10_000)]"
        ),
        {
            "R": r(
                "base",
                "make.names(x, unique = TRUE)",
                "x <- sprintf('Q%d: price ($)', 0:9999 %% 9000)",
            )
        },
    ),
    Task(
        "`expand_grid`, 1M rows",
        lambda: linear(1),
        ours("expand_grid(a=range(1000), b=x, g=list('abcdefghij'))", "x = runif(100)"),
        {"R": r("base", "expand.grid(a = 0:999, b = x, g = letters[1:10])", "x <- runif(100)")},
    ),
    Task(
        "summary of a frame, 200k × 28",
        LARGE,
        ours("str(summary(d))"),
        {"R": r("base", "summary(d)"), "pandas": Code("", "str(d.describe(include='all'))")},
    ),
    lm_task(
        "tidy and glance, 200 rows",
        SMALL,
        FEW,
        "tidy(m, conf_int=True), glance(m)",
        {"broom": "{tidy(m, conf.int = TRUE); glance(m)}"},
    ),
    lm_task("augment, 200k rows", LARGE, ALL, "augment(replace(m))", {"broom": "augment(m)"}),
    *broom_tasks("glm", partial(linear, binary=True), f"glm({FEW!r}, binomial, d)", 200_000),
    *broom_tasks("gam", additive, f"gam({FOUR!r}, data=d)", 20_000),
    Task(
        "`modelsummary` of three models, 200 rows",
        SMALL,
        ours("str(modelsummary([replace(m) for m in models]))", f"{AFRESH}\n{THREE_MODELS}"),
    ),
    lm_task("`kable` of 200 rows", SMALL, FEW, "str(kable(d))", {"knitr": "knitr::kable(d)"}),
    Task(
        "`datasummary_balance`, 200k rows",
        LARGE,
        ours("str(datasummary_balance('y + x0 + x1 ~ g', d))"),
        {
            "modelsummary": r(
                "modelsummary", "datasummary_balance(y + x0 + x1 ~ g, d, 'data.frame')"
            )
        },
    ),
    lm_task(
        "a summary as LaTeX",
        SMALL,
        FEW,
        "summary(m).to_latex()",
        {"statsmodels": Code(OLS, "m.summary().as_latex()")},
    ),
    lm_task("report of an lm, 200 rows", SMALL, FEW, "report(m, 'm.html', d)", {}),
    lm_task(
        "save and load an lm, 200k rows",
        LARGE,
        ALL,
        "save_model(m, 'm.zip'), load_model('m.zip')",
        {
            "R": "{saveRDS(m, 'm.rds', compress = FALSE); readRDS('m.rds')}",
            "statsmodels": Code(
                f"{STATSMODELS}\nm = smf.ols({ALL!r}, d).fit()",
                "m.save('m.pickle'), sm.load('m.pickle')",
            ),
        },
    ),
    Task(
        "save and load a forest, 100 trees on 3k rows",
        partial(linear, 3000),
        ours("save_model(m, 'm.zip'), load_model('m.zip')", OUR_FOREST),
        {
            "R": r(
                "randomForest",
                "{saveRDS(m, 'm.rds', compress = FALSE); readRDS('m.rds')}",
                f"m <- {FOREST}",
            ),
            "joblib": Code(SKLEARN_FOREST, "joblib.dump(m, 'm.joblib'), joblib.load('m.joblib')"),
        },
    ),
]
