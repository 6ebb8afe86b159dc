set terminal svg size 860,360 font "sans-serif,13" background "white"
set multiplot layout 1,2
set grid lc "#dddddd"
set border 3
set tics nomirror
set key top left Left reverse
set logscale xy
set xlabel "units of work before the race"
set ylabel "seconds to find it"
plot "work" using 1:2 with linespoints lw 3 pt 7 lc "#0b5cad" title "Jostle", \
     "work" using 1:4 with lines lw 2 dt 2 lc "#555555" title "with no work, plus five plain runs"
unset logscale y
set yrange [0:*]
set xlabel "threads"
set ylabel "runs to find it"
plot "threads" using 1:2 with linespoints lw 3 pt 7 lc "#0b5cad" title "Jostle", \
     "threads" using 1:3 with lines lw 2 dt 2 lc "#555555" title "three times the runs among 2"
