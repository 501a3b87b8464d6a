package packing

import (
	"math"
	"slices"
)

// epsilon is what counts as zero in a programme whose rows are scaled to need one each.
const epsilon = 1e-9

// simplex keeps its table from one programme to the next.
type simplex struct{ table []float64 }

// cheapestCover solves a linear programme: the amounts of least total price such that each row of weights on them
// sums to at least one. It returns nil if there are none. Prices are above zero and weights are not negative, so
// buying nothing is a start for the dual simplex method.
func (s *simplex) cheapestCover(prices, weights []float64, rows int) (amounts []float64) {
	n, width := len(prices), len(prices)+1
	// Each line gives one basic variable in terms of the others and, in its last place, its value. The last line is the total price.
	table := slices.Grow(s.table[:0], (rows+1)*width)[:(rows+1)*width]
	s.table = table
	line := func(r int) []float64 { return table[r*width : (r+1)*width] }
	basic, free := make([]int, rows), make([]int, n)
	for r := range rows {
		copy(line(r), weights[r*n:(r+1)*n])
		line(r)[n] = -1
		basic[r] = n + r
	}
	for c := range free {
		free[c] = c
	}
	total := line(rows)
	copy(total, prices)
	total[n] = 0
	// Rounding could make it cycle. It needs about as many steps as there are rows.
	for range 10*rows + 10 {
		leaving := 0
		for r := range rows {
			if line(r)[n] < line(leaving)[n] {
				leaving = r
			}
		}
		if rows == 0 || line(leaving)[n] > -epsilon {
			break
		}
		entering := cheapestPivot(total, line(leaving)[:n])
		if entering < 0 {
			return nil
		}
		pivot(table, width, leaving, entering)
		basic[leaving], free[entering] = free[entering], basic[leaving]
	}
	amounts = make([]float64, n)
	for r, variable := range basic {
		if variable < n {
			amounts[variable] = max(line(r)[n], 0)
		}
	}
	return amounts
}

// cheapestPivot returns the column that makes up a row's shortfall at the least price, or -1.
// Of columns that are all but as cheap it takes the weightiest, as a pivot on next to nothing magnifies rounding.
func cheapestPivot(prices, weights []float64) int {
	const negligible = 1e-7
	ceiling := math.Inf(1)
	for c, weight := range weights {
		if weight > negligible && prices[c]+epsilon < ceiling*weight {
			ceiling = min(ceiling, (max(prices[c], 0)+epsilon)/weight)
		}
	}
	best := -1
	for c, weight := range weights {
		if weight > negligible && prices[c] <= ceiling*weight && (best < 0 || weight > weights[best]) {
			best = c
		}
	}
	return best
}

// pivot solves one line for a column's variable, and substitutes that in the other lines.
func pivot(table []float64, width, row, column int) {
	solved := table[row*width : (row+1)*width]
	scale := -1 / solved[column]
	solved[column] = -1
	for c := range solved {
		solved[c] *= scale
	}
	for start := 0; start < len(table); start += width {
		other := table[start : start+width]
		if factor := other[column]; start != row*width && factor != 0 {
			other[column] = 0
			for c, weight := range solved {
				other[c] += factor * weight
			}
		}
	}
}
