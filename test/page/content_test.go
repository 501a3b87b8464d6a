//go:build browser

package page

import (
	"fmt"
	"slices"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

const (
	done   = plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE
	failed = plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED
)

// busyCluster has 12 nodes, of which general-2 is cordoned and general-12 empty, and 30 kinds of pod that fit nowhere.
// Of the largest kind there are 150. Eight empty groups, pool-a to pool-h, have ever larger nodes.
func busyCluster() (*sim.Provider, *plimsollv1.ClusterChanges) {
	groups := []sim.Group{fixedGroup("general", 12, 4)}
	for i := range 8 {
		groups = append(groups, fixedGroup(fmt.Sprintf("pool-%c", 'a'+i), 0, 8+i))
	}
	cloud := sim.New(sim.Config{Groups: groups})
	cluster := clusterOf(cloud)
	cluster.Pods = slices.DeleteFunc(cluster.Pods, func(pod *plimsollv1.Pod) bool { return pod.GetNodeName() == "general-12" })
	for _, node := range cluster.GetNodes() {
		node.Unschedulable = node.GetName() == "general-2"
	}
	for cpu := 20; cpu < 49; cpu++ {
		addPendingPod(cluster, fmt.Sprint("needs-", cpu), cpu)
	}
	for i := range 150 {
		addPendingPod(cluster, fmt.Sprintf("twin-%03d", i), 49)
	}
	return cloud, cluster
}

// The steps share a browser, which is dear, and each leaves the search empty.
func TestABusyCluster(t *testing.T) {
	t.Parallel()
	cloud, cluster := busyCluster()
	api, web := serve(t, cloud, server.WithInsecure())
	c := play(t, api, cluster)
	c.reportDeletion("general-0", done, "it was empty")
	p := open(t, "http://"+web+"/")
	p.awaitCount("button.node", 12)
	step := func(name string, run func(p statusPage)) {
		t.Run(name, func(t *testing.T) { run(statusPage{p.Tab, t}) })
		p.search("")
	}

	step("it shows history and savings", func(p statusPage) {
		p.awaitText("#history", "Delete general-0")
		p.awaitText("#savings li:first-child", "With nothing changed, 1 node can go, saving 0.20 an hour.")
		p.checkLayout("busy")
	})
	step("any pending pod can be found", func(p statusPage) {
		p.awaitCount("#waiting h3", 12)
		p.awaitText("#waiting h3", "default/twin-000 and others")
		p.search("twin-077")
		p.awaitCount("#waiting h3", 1)
		p.awaitText("#waiting .names", "default/twin-077")
		p.search("NEEDS 21 cpu")
		p.awaitText("#waiting h3", "default/needs-21")
		p.awaitCount("#waiting h3", 1)
		p.search("")
		p.Eval("document.querySelector('#waiting .more').click()")
		p.awaitCount("#waiting h3", 30)
	})
	step("the last of many like pods can be found", func(p statusPage) {
		p.search("twin-149")
		p.want("document.querySelector('#waiting .names')?.textContent", "default/twin-149")
	})
	step("refusals show the nearest groups first", func(p statusPage) {
		p.want("[...document.querySelectorAll('#waiting li:first-child dt')].map((e) => e.textContent)", "pool-h,pool-g,pool-f")
	})
	step("search results show their names", func(p statusPage) {
		p.search("general-1")
		p.awaitText("button.node", "general-1,general-10,general-11,general-12")
		p.checkLayout("search")
	})
	step("a cordoned node looks cordoned", func(p statusPage) {
		p.want("[...document.querySelectorAll('button.node')].filter((e) => getComputedStyle(e).backgroundImage.includes('repeating')).map((e) => e.value)", "general-2")
	})
	step("a tile is named after its node, and gets the focus back", func(p statusPage) {
		const tile = "button.node[value='general-3']"
		if name := p.AccessibleName(tile); name != "general-3" {
			p.t.Errorf("its accessible name is %q", name)
		}
		for _, closing := range []string{"document.getElementById('close').click()", "document.dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape'}))"} {
			p.Eval(fmt.Sprintf("document.querySelector(%q).click()", tile))
			p.want("document.activeElement.id", "detail")
			p.Eval(closing)
			p.want("[detail.hidden, document.activeElement.value]", "true,general-3")
		}
	})
	step("selected text survives a refresh", func(p statusPage) {
		p.Eval("getSelection().selectAllChildren(document.querySelector('#history h3'))")
		for range 3 {
			c.reportDeletion("general-13", failed, "the cloud refused")
		}
		p.awaitText("#history li:first-child", "3 times")
		p.want("getSelection()", "Delete general-0")
	})
	step("on a phone, waiting pods come first", func(p statusPage) {
		p.Emulate(360, 800, "light")
		p.want("[...document.querySelectorAll('main section')].sort((a, b) => a.offsetTop - b.offsetTop)[0].className", "waiting")
	})
}

const markup = `<img src=x onerror="document.title='run'"><script>document.title='run'<\script>`

// No API server would accept these names, so the test plays the controller.
func TestHostileNamesStayTextAmong5000Nodes(t *testing.T) {
	t.Parallel()
	const nodes = 5000
	unpriced := fixedGroup(markup, 1, 4)
	unpriced.HourlyPrice = nil
	cloud := sim.New(sim.Config{Groups: []sim.Group{fixedGroup("general", nodes-1, 4), unpriced}})
	api, web := serve(t, cloud, server.WithInsecure())
	cluster := clusterOf(cloud)
	addPendingPod(cluster, markup, 99)
	play(t, api, cluster).reportDeletion(markup, failed, markup)

	p := open(t, "http://"+web+"/")
	p.awaitCount("button.node", nodes)
	p.awaitText("#trend-nodes .value", "5,000")
	p.awaitText("#trend-cost", "without 1 unpriced node")
	for _, selector := range []string{".group h3", "#waiting", "#history"} {
		p.awaitText(selector, markup)
	}
	p.checkLayout("large")

	p.search("onerror")
	p.awaitCount("button.node", 1)
	p.Eval(`document.querySelector('button.node').click()`)
	p.awaitText("#detail h3", markup)
	p.checkLayout("hostile")
	p.awaitCount("main img, main script, aside img, aside script", 0)
	p.want("document.title", "Plimsoll")
}
