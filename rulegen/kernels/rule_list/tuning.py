"""The rule learner's tuned constants. They were chosen by cross-validation on the benchmark tables.

Limits on size and time are not tuned, and stand beside the code that they limit.
"""

# The penalty on a condition.

BREVITY = 0.005
"""A list e times as long must be right on this much more of the rows, or explain twice this much more variance."""
SHORT_LIST = 10
"""The conditions that anyone will read. The search also starts as if it had this many, so that it can get going."""
EXTRA_VALUE = 0.25
"""A condition has size 1, and this much more for each further value that it names, "or missing" included."""
NOISE, DISTILLED_NOISE = 1.0, 0.45
"""The best spurious condition gains this many standard deviations of the errors that fall to one condition."""
CLASS_POWER = 0.2
"""Errors that scatter over many classes offer less to a spurious rule, which can name only one."""
DISTILLED_NATS, DISTILLED_VARIANCES = 2.0, 1.5
"""What a spurious condition gains in log loss and in squared error under distillation. Without it, log(rows)."""
LUCK, DISTILLED_LUCK = 0.8, 0.1
"""On a wide table of two classes, a spurious condition mends this many errors for each nat that it takes to name."""
LEAST_LOSS_SHARE = 0.5
"""The noise in the labels is taken to be at least this share of the teacher's loss on held-out rows."""
ADDITIVE_DISCOUNT, TWO_CLASS_DISCOUNT = 0.3, 0.8
"""A wholly additive teacher lowers the penalty for noise by this share, or for two classes by this one."""
ADDITIVE_BREVITY = 0.035
"""Under such a teacher, a list e times as long must instead add this share to the loss that it has explained."""
TWO_CLASS_SIZE = 15
"""For two classes that part of the penalty stops falling at this many conditions, to keep the list short."""
MOST_RANKING, ROWS_TO_RANK = 4.0, 2000
"""The greatest weight of log loss beside errors, and the rows that earn a two-class table a weight of 1."""

# Simulated annealing.

ROUNDS, TRIAL_ROUNDS = 30, 8
"""The rounds of a search, and of a short one that only shows whether a long one is worthwhile."""
MOVES, MOVES_PER_RULE, WORK = 100, 4, 5_000_000
"""The moves and the inner-loop steps of one round, on a small table."""
TEMPERATURE = 0.18
"""The starting temperature, as a share of the penalty. It falls in equal steps to nearly zero."""
MERGE, REVISE, REPLACE = 0.1, 0.45, 0.7
"""The cumulative probabilities of three kinds of move. The other moves add a rule."""
RANDOM_STARTS = 0.35
"""The share of new rules whose first condition is drawn at random."""
SCREENED_ROWS = 100
"""Columns are compared on about this many rows that gain and as many that lose; the winner is fitted on all."""
SLACK = 0.1
"""What a rounder threshold or a dropped rule may lose, as a share of the penalty on a condition."""

# Distillation.

ERRORS_LEFT, ERRORS_MENDED = 0.1, 30
"""No teacher is trained if a trial list leaves under this share of the errors, and mends this many per condition."""
TEACHER_TREES = 30
"""The number of trees in each of the teacher's forests."""
SYNTHETIC_ROWS, FEWEST_COPIES, MOST_COPIES = 8000, 3, 40
"""How many synthetic rows there are, and how many of them may come from one real row."""
SWAPPED = 0.25
"""The share of a synthetic row's cells that come from a second real row; twice this under an additive teacher."""
SYNTHETIC_SHARE, SMOOTH_SHARE = 0.75, 0.95
"""The synthetic rows' share of all weight under forests, and under a teacher that is additive or predicts numbers."""
SHARPNESS = 1.4
"""Forests are less sure than they should be, so their probabilities are raised to this power."""
CAUTION = 4.0
"""A list's training errors may flatter it by this many standard deviations."""
FOREST_EXCESS = 1.5
"""On noisy numbers a forest's error may be this many times that of boosting, which is what would teach."""
NOISY_SHARE = 0.25
"""An additive model is tried if the forest leaves more than this share of the variance on held-out rows."""
ADDITIVE_RANGE = (0.35, 0.9)
"""Its share of the teacher runs from 0 to 1 as its best share beside one forest runs over this range."""
ADDITIVE_ROWS = 700
"""For classes, its share is limited in proportion on fewer rows than this: a small table learns more from forests."""

# Evidence, in standard errors on held-out rows.

WEAK_SIGMAS, STRONG_SIGMAS = 2.0, 4.0
"""A teacher that beats chance by this much may give a few rules, and by this much any number."""
ADDITIVE_SPREAD = 1.25
"""On noise an additive model's figure varies this many times as much as a forest's, so it counts for that much less."""
TRIAL_SIGMAS = 3.5
"""A list that no teacher vouches for must beat chance by this much."""

# Order and wording.

ORDER_SIGMAS, RARE_ORDER_SIGMAS = 1.5, 2.25
"""A list falls unless that costs this many standard errors of its score; more for a rare class, which gets quoted."""
ADDED_CLAUSE = 6.0
"""The squared error that a clause must save, in variances, if it is added to mend a rise."""
HANDFUL, ROWS_PER_HANDFUL = 5, 600
"""A condition must keep out one row, and one more for every so many in the table, up to a handful."""
