"""The C that factors one small matrix, and solves systems with it, in float64.

Each routine takes room to work in, the size of the matrix, the columns of a right-hand side, its
results and its inputs. It gives 0 unless the matrix is clearly regular and the results are finite.
"""

from __future__ import annotations

from typing import NamedTuple

PANEL_COLUMNS = 32
"""So many right-hand sides are solved for at once."""

_ROWS = """\
typedef struct { void *data; int64_t down, across, is_single; } matrix;
#define MATRIX(data, down, across) (matrix){data, down, across, sizeof *(data) == sizeof(float)}

/* While a matrix is worked on, its rows are padded to a whole number of these. */
typedef double quad __attribute__((vector_size(4 * sizeof(double)), aligned(sizeof(double))));
#define PADDED(count) (((count) + 3) & -4)

INLINE matrix transposed(matrix x) { return (matrix){x.data, x.across, x.down, x.is_single}; }

INLINE double element(matrix x, int64_t row, int64_t column) {
    int64_t place = row * x.down + column * x.across;
    return x.is_single ? ((float *)x.data)[place] : ((double *)x.data)[place];
}

INLINE int set_element(matrix x, int64_t row, int64_t column, double value) {
    int64_t place = row * x.down + column * x.across;
    if (x.is_single) ((float *)x.data)[place] = value;
    else ((double *)x.data)[place] = value;
    return fabs(value) < INFINITY;
}

INLINE void load_square(double *to, matrix x, int64_t n) {
    for (int64_t i = 0; i < n; i++, to += PADDED(n)) {
        *(quad *)(to + PADDED(n) - 4) = (quad){0};
        for (int64_t j = 0; j < n; j++) to[j] = element(x, i, j);
    }
}

/* The rows of a matrix, in `order`, are lower upper, and `sign` is that of the order. Any of the
 * three may be absent. */
typedef struct { matrix lower, upper; double *order, *spare, sign; } factors;

/* Some rows, and a weight for each. */
typedef struct { const double *rows, *weights; int64_t count, row_step, weight_step; } blend;

INLINE void subtract_quads(double *row, blend b, int64_t start, const int count) {
    quad rest[8], *own = (quad *)(row + start);
    UNROLLED(v, count) rest[v] = own[v];
    for (int64_t k = 0; k < b.count; k++) {
        const quad *other = (const quad *)(b.rows + k * b.row_step + start);
        UNROLLED(v, count) rest[v] -= b.weights[k * b.weight_step] * other[v];
    }
    UNROLLED(v, count) own[v] = rest[v];
}

/* Nearly all the work is here. Like `divide`, it may spoil the three elements before `start`. */
SELDOM void subtract(double *row, int64_t start, int64_t end, const blend *b) {
    for (start &= -4; start + 32 <= end; start += 32) subtract_quads(row, *b, start, 8);
    for (; start + 12 <= end; start += 12) subtract_quads(row, *b, start, 3);
    for (; start < end; start += 4) subtract_quads(row, *b, start, 1);
}

INLINE void divide(double *row, int64_t start, int64_t end, double divisor) {
    for (start &= -4; start < end; start += 4) *(quad *)(row + start) /= divisor;
}

/* Small pivots alone do not show that a triangle is nearly singular. This solves u' y = b, where b
 * has the scale of u's columns and the signs that make y grow (Cline, Moler, Stewart and Wilkinson,
 * "An estimate for the condition number of a matrix", 1979). NaN and infinity fail it too. */
SELDOM int is_regular(const double *upper, int64_t n, double *y, double most_growth) {
    for (int64_t j = 0; j < n; j++) {
        double pivot = upper[j * PADDED(n) + j], scale = fabs(pivot), sum = 0;
        for (int64_t k = 0; k < j; k++) {
            double above = upper[k * PADDED(n) + j];
            sum += above * y[k];
            scale = fabs(above) > scale ? fabs(above) : scale;
        }
        y[j] = (-sum - copysign(scale, sum)) / pivot;
        if (!(fabs(y[j]) < most_growth && isnormal(pivot))) return 0;
    }
    return 1;
}
"""

_SUBSTITUTION = """\
/* Solves in place for a panel of padded rows. An upper triangle is a lower one read backwards. */
SELDOM void substitute(double *x, int64_t width, const matrix *t, int64_t n, int is_lower) {
    int64_t step = is_lower ? 1 : -1, first = is_lower ? 0 : n - 1;
    blend solved = {x + first * width, NULL, 0, step * width, step * t->across};
    for (int64_t i = first; solved.count < n; i += step, solved.count++) {
        const double *row = (double *)t->data + i * t->down;
        solved.weights = row + first * t->across;
        if (solved.count) subtract(x + i * width, 0, width, &solved);
        divide(x + i * width, 0, width, row[i * t->across]);
    }
}

/* x is `scale` times the solution for b, which with no data is the identity. */
SELDOM int solve_by(factors *f, int64_t n, int64_t columns, matrix x, matrix b, double scale) {
    int is_finite = 1;
    double *panel = f->spare;
    for (int64_t left = 0; left < columns; left += PANEL_COLUMNS) {
        int64_t count = LESSER(PANEL_COLUMNS, columns - left), width = PADDED(count);
        for (int64_t i = 0; i < n; i++) {
            int64_t row = f->order ? f->order[i] : i;
            *(quad *)(panel + (i + 1) * width - 4) = (quad){0};
            for (int64_t j = 0; j < count; j++)
                panel[i * width + j] = b.data ? element(b, row, left + j) : row == left + j;
        }
        if (f->lower.data) substitute(panel, width, &f->lower, n, 1);
        if (f->upper.data) substitute(panel, width, &f->upper, n, 0);
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = 0; j < count; j++)
                is_finite &= set_element(x, i, left + j, scale * panel[i * width + j]);
    }
    return is_finite;
}
"""

_LU = """\
INLINE void swap(double *a, double *b) {
    double kept = *a;
    *a = *b, *b = kept;
}

/* Crout's order, with partial pivoting: a column of `lower`, stored as a row, and then a row of
 * `upper`. */
SELDOM int factor_lu(factors *f, double *work, int64_t n, matrix a) {
    int64_t width = PADDED(n);
    double *lower = work, *upper = lower + n * width, *order = upper + n * width;
    *f = (factors){MATRIX(lower, 1, width), MATRIX(upper, width, 1), order, order + n, 1};
    load_square(lower, transposed(a), n);
    load_square(upper, a, n);
    for (int64_t k = 0; k < n; k++) order[k] = k;
    for (int64_t k = 0; k < n; k++) {
        double *column = lower + k * width, *row = upper + k * width;
        if (k) subtract(column, k, width, &(blend){lower, upper + k, k, width, width});
        int64_t best = k;
        for (int64_t i = k + 1; i < n; i++) best = fabs(column[i]) > fabs(column[best]) ? i : best;
        if (best != k) {
            for (int64_t j = 0; j < n; j++) {
                swap(lower + j * width + k, lower + j * width + best);
                swap(row + j, upper + best * width + j);
            }
            swap(order + k, order + best);
            f->sign = -f->sign;
        }
        if (k) subtract(row, k, width, &(blend){upper, lower + k, k, width, width});
        divide(column, k, width, column[k]);
    }
    return is_regular(upper, n, f->spare, 1e9);
}

/* NaN if it leaves the range of normal numbers on the way. */
INLINE double determinant_of(factors f, int64_t n) {
    double product = f.sign;
    for (int64_t k = 0; k < n; k++)
        if (!isnormal(product *= element(f.upper, k, k))) return NAN;
    return product;
}
"""


class Routine(NamedTuple):
    name: str
    parameters: str
    body: str
    needs: tuple[str, ...]
    most_rows: int = 100
    """For more, LAPACK is faster."""

    @property
    def sources(self) -> list[str]:
        head = f"{self.name}(double *work, int64_t n, int64_t columns, {self.parameters})"
        panel = f"#define PANEL_COLUMNS {PANEL_COLUMNS}\n"
        return [panel, _ROWS, *self.needs, f"SELDOM int {head} {{{self.body}}}\n"]


def room(size: int) -> int:
    """How many float64 numbers a routine works in: two triangles, the order, and a panel."""
    return size * (2 * (size + 3) + 1 + PANEL_COLUMNS)


SOLVE = Routine(
    "solve_system",
    "matrix x, matrix a, matrix b",
    """
    factors f;
    return factor_lu(&f, work, n, a) && solve_by(&f, n, columns, x, b, 1);
""",
    (_LU, _SUBSTITUTION),
)

INVERSE = Routine(
    "invert",
    "matrix x, matrix a",
    """
    factors f;
    return factor_lu(&f, work, n, a) && solve_by(&f, n, n, x, (matrix){0}, 1);
""",
    (_LU, _SUBSTITUTION),
)

COFACTORS = Routine(
    "find_cofactors",
    "matrix x, matrix a",
    """
    factors f;
    return factor_lu(&f, work, n, a)
        && solve_by(&f, n, n, transposed(x), (matrix){0}, determinant_of(f, n));
""",
    (_LU, _SUBSTITUTION),
)

DETERMINANT = Routine(
    "find_determinant",
    "matrix x, matrix a",
    """
    factors f;
    return factor_lu(&f, work, n, a) && set_element(x, 0, 0, determinant_of(f, n));
""",
    (_LU,),
)

SIGN_AND_LOG = Routine(
    "find_sign_and_log",
    "matrix sign, matrix logarithm, matrix a",
    """
    factors f;
    double sum = 0;
    if (!factor_lu(&f, work, n, a)) return 0;
    for (int64_t k = 0; k < n; k++) {
        double pivot = element(f.upper, k, k);
        f.sign *= copysign(1, pivot);
        sum += log(fabs(pivot));
    }
    return set_element(sign, 0, 0, f.sign) && set_element(logarithm, 0, 0, sum);
""",
    (_LU,),
)

TRIANGULAR_SOLVE = Routine(
    "solve_triangle",
    "matrix x, matrix a, matrix b, int is_lower",
    """
    factors f = {.spare = work + n * PADDED(n)};
    *(is_lower ? &f.lower : &f.upper) = MATRIX(work, PADDED(n), 1);
    load_square(work, a, n);
    for (int64_t k = 0; k < n; k++)
        if (!isnormal(work[k * PADDED(n) + k])) return 0;
    return solve_by(&f, n, columns, x, b, 1);
""",
    (_SUBSTITUTION,),
    most_rows=400,
)

CHOLESKY = Routine(
    "factor_cholesky",
    "matrix x, matrix a",
    """
    int64_t width = PADDED(n);
    load_square(work, transposed(a), n);
    for (int64_t k = 0; k < n; k++) {
        double *row = work + k * width;
        if (k) subtract(row, k, width, &(blend){work, work + k, k, width, width});
        double root = sqrt(row[k]);
        divide(row, k, width, root);
        row[k] = root;
    }
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) set_element(x, i, j, j <= i ? work[j * width + i] : 0);
    return is_regular(work, n, work + n * width, 1e5); /* The matrix has the square of it. */
""",
    (),
    most_rows=400,
)
