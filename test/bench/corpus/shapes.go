package corpus

const kib, mib = 1 << 10, 1 << 20

// base is the layers that several images start with.
type base struct {
	name   string
	layers []int64
}

var (
	distroless = base{"distroless", []int64{100 * kib, 20 * kib, 450 * kib, 300, 200, 150, 400, 120 * kib}}
	alpine     = base{"alpine", []int64{3500 * kib}}
	debian     = base{"debian", []int64{28 * mib, 4 * mib}}
	scratch    = base{"scratch", nil}
)

// shape is an image's base and the sizes of its own layers.
type shape struct {
	base base
	own  []int64
}

// platformShapes was drawn once, to look like a Kubernetes platform: four large images, and otherwise a main
// layer of 1 to 26 MiB and up to five small ones, log-uniformly. It is not fitted to a measured release.
var platformShapes = []shape{
	{distroless, []int64{188743680}},
	{distroless, []int64{5267776, 11417, 5164, 1207}},
	{alpine, []int64{19258378, 8142, 136893, 203}},
	{distroless, []int64{11004234, 31613}},
	{distroless, []int64{2949540}},
	{distroless, []int64{6119051, 71524, 804348, 100205}},
	{alpine, []int64{12624566, 22773, 3862, 65859}},
	{debian, []int64{23334604}},
	{distroless, []int64{20753784, 470, 43848, 98323, 2532, 116202}},
	{debian, []int64{24987678, 608395, 7431, 244571, 62269}},
	{distroless, []int64{7112312, 280879, 15151, 31035}},
	{distroless, []int64{2312440, 6951, 880, 21995}},
	{debian, []int64{9440160, 419, 58874}},
	{distroless, []int64{1787428, 4777, 106317, 11135}},
	{distroless, []int64{16631217, 32167, 5821, 860, 14761}},
	{scratch, []int64{12908316, 528878, 21908, 6388, 3801}},
	{debian, []int64{3314922, 56627, 36816}},
	{debian, []int64{115343360, 164395, 225364, 395582}},
	{debian, []int64{14638996, 155816, 1162, 681674, 12317}},
	{distroless, []int64{6383558, 6897, 212005, 6958, 202}},
	{alpine, []int64{13595580, 10119, 254}},
	{distroless, []int64{1867880, 940, 438, 22419, 293361}},
	{scratch, []int64{1165544, 365, 338771, 9682, 127680, 2223}},
	{distroless, []int64{14084478, 3820}},
	{distroless, []int64{1763866, 694869, 55400, 51530, 2491}},
	{debian, []int64{5285976}},
	{distroless, []int64{3694604, 183047, 1829, 1753}},
	{debian, []int64{25273101, 8064, 850489, 1378, 6009}},
	{distroless, []int64{23923426, 83533, 66611, 21236}},
	{distroless, []int64{25179097, 16693, 1352, 51664, 5886, 27728}},
	{distroless, []int64{8191705}},
	{debian, []int64{1579204, 361111}},
	{distroless, []int64{17193920, 515859, 2564}},
	{distroless, []int64{6606569, 215}},
	{debian, []int64{73400320}},
	{alpine, []int64{2130514, 10356, 240165, 344059, 159352}},
	{alpine, []int64{1184548, 3903}},
	{distroless, []int64{9429929, 31682, 13563, 616332}},
	{distroless, []int64{5418741}},
	{distroless, []int64{17944076, 233, 1117}},
	{distroless, []int64{26136591, 3650}},
	{distroless, []int64{9439214, 586632, 3801, 382959}},
	{alpine, []int64{5083381, 1492, 99873, 413, 855}},
	{scratch, []int64{2098670, 34162, 268955}},
	{distroless, []int64{3177565, 1499, 649060}},
	{debian, []int64{10776049, 637, 22446, 488}},
	{distroless, []int64{1330965, 241388}},
	{distroless, []int64{7781651, 385, 22274, 25478}},
	{scratch, []int64{3442802, 25149, 551927}},
	{alpine, []int64{2587057}},
	{debian, []int64{1091741, 226, 6905, 236505, 173395, 1000}},
	{debian, []int64{7094081, 538}},
	{distroless, []int64{2302518, 278058, 8306, 774954, 199901, 20916}},
	{debian, []int64{6296962, 11893, 471, 53256, 280, 218}},
	{scratch, []int64{2746597, 3106, 5706, 6074, 346}},
	{distroless, []int64{7440999, 519, 1263, 39719}},
	{scratch, []int64{6149044, 11097, 4212, 960, 1186, 1101}},
	{distroless, []int64{15165110}},
	{scratch, []int64{57671680, 434, 27377, 3643}},
	{distroless, []int64{24451778}},
}
