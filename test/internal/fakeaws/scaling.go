package fakeaws

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// StockOut is how Auto Scaling words one.
const StockOut = "We currently do not have sufficient m5.xlarge capacity in the Availability Zone you requested (eu-west-1a). Launching EC2 instance failed."

const groupsPath = "DescribeAutoScalingGroupsResult/AutoScalingGroups"

// scaling is what the proxy adds to moto's groups. The cloud's lock guards it.
type scaling struct {
	// failing says why a group's launches fail. owed is the capacity that it desires beyond what moto has launched.
	failing    map[string]string
	owed       map[string]int
	activities map[string][]*Element
	// launched says when instances were, so that they are pending for boot.
	launched map[string]time.Time
	boot     time.Duration
	edit     func(group *Element)
	pageSize int
	// frozen holds the groups as reads show them while they lag.
	frozen map[string]*Element
}

func newScaling() scaling {
	return scaling{failing: map[string]string{}, owed: map[string]int{}, activities: map[string][]*Element{}, launched: map[string]time.Time{}}
}

func (c *Cloud) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// SetBoot says how long new instances are pending.
func (c *Cloud) SetBoot(boot time.Duration) { c.locked(func() { c.boot = boot }) }

// SetPageSize cuts lists of groups shorter than was asked for, as AWS may.
func (c *Cloud) SetPageSize(groups int) { c.locked(func() { c.pageSize = groups }) }

// Edit changes each group in every reply, for what moto does not model.
func (c *Cloud) Edit(edit func(group *Element)) { c.locked(func() { c.edit = edit }) }

// FailLaunches has a group accept orders, and fail them with that message.
func (c *Cloud) FailLaunches(group, message string) { c.locked(func() { c.failing[group] = message }) }

// Restock launches what a group is owed.
func (c *Cloud) Restock(group string) {
	c.locked(func() {
		delete(c.failing, group)
		c.setCapacity(group, c.describe(group).At("DesiredCapacity").Int()+c.owed[group])
	})
}

// Lag has reads of groups show them as they are now, until the function that it returns is called.
func (c *Cloud) Lag() (catchUp func()) {
	c.locked(func() {
		frozen := map[string]*Element{}
		for _, group := range c.Call("autoscaling:DescribeAutoScalingGroups").At(groupsPath).Children {
			frozen[group.At("AutoScalingGroupName").Text] = c.dress(group)
		}
		c.frozen = frozen
	})
	return func() { c.locked(func() { c.frozen = nil }) }
}

// Group returns a group as it really is.
func (c *Cloud) Group(name string) (group *Element) {
	c.locked(func() { group = c.dress(c.describe(name)) })
	return group
}

// Instances returns the IDs of a group's instances, in order.
func (e *Element) Instances() (ids []string) {
	for _, instance := range e.At("Instances").Children {
		ids = append(ids, instance.At("InstanceId").Text)
	}
	return slices.Sorted(slices.Values(ids))
}

func (c *Cloud) describe(name string) *Element {
	return c.Call("autoscaling:DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1="+name).At(groupsPath + "/member")
}

func (c *Cloud) dress(group *Element) *Element {
	name, desired := group.At("AutoScalingGroupName").Text, group.At("DesiredCapacity")
	desired.Text = strconv.Itoa(desired.Int() + c.owed[name])
	instances := group.At("Instances").Children
	slices.SortFunc(instances, func(a, b *Element) int { return cmp.Compare(a.At("InstanceId").Text, b.At("InstanceId").Text) })
	for _, instance := range instances {
		if at, ordered := c.launched[instance.At("InstanceId").Text]; ordered && c.Now().Sub(at) < c.boot {
			instance.At("LifecycleState").Text = "Pending"
		}
	}
	if c.edit != nil {
		c.edit(group)
	}
	return group
}

func (c *Cloud) scale(call call) reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, action := call.form.Get("AutoScalingGroupName"), call.form.Get("Action")
	if problem := c.validate(call); problem != "" {
		return call.refusal("ValidationError", problem)
	}
	result := element(action + "Result")
	switch action {
	case "DescribeAutoScalingGroups":
		return c.describeGroups(call)
	case "DescribeScalingActivities":
		// Each page has one, as AWS's may.
		from, _ := strconv.Atoi(call.form.Get("NextToken"))
		rest := c.activities[name][min(from, len(c.activities[name])):]
		result.At("Activities").Children = rest[:min(1, len(rest))]
		if len(rest) > 1 {
			result.At("NextToken").Text = strconv.Itoa(from + 1)
		}
	case "SetDesiredCapacity":
		desired, _ := strconv.Atoi(call.form.Get("DesiredCapacity"))
		c.setCapacity(name, desired)
	case "TerminateInstanceInAutoScalingGroup":
		c.record(c.owner(call.form.Get("InstanceId")).At("AutoScalingGroupName").Text, "Successful", "Terminating EC2 instance: "+call.form.Get("InstanceId"), "")
		return c.pass(call)
	default:
		return c.pass(call)
	}
	return reply{http.StatusOK, element(action+"Response", result).String()}
}

// validate returns why AWS would refuse a call that moto carries out or crashes on.
func (c *Cloud) validate(call call) string {
	form := call.form
	switch form.Get("Action") {
	case "SetDesiredCapacity":
		group := c.describe(form.Get("AutoScalingGroupName"))
		if desired, _ := strconv.Atoi(form.Get("DesiredCapacity")); desired < group.At("MinSize").Int() || desired > group.At("MaxSize").Int() {
			return "New SetDesiredCapacity value is outside the bounds of the AutoScalingGroup"
		}
	case "TerminateInstanceInAutoScalingGroup":
		group := c.owner(form.Get("InstanceId"))
		if group == nil {
			return "Instance Id not found - No managed instance found for instance ID"
		}
		if form.Get("ShouldDecrementDesiredCapacity") == "true" && c.dress(group).At("DesiredCapacity").Int() <= group.At("MinSize").Int() {
			return "Terminating instance without replacement will violate group's min size constraint"
		}
	case "SetInstanceProtection":
		if form.Has("InstanceIds.member.51") || c.owner(form.Get("InstanceIds.member.1")) == nil {
			return "The instances are not part of the Auto Scaling group, or more than 50"
		}
	case "SuspendProcesses":
		if !slices.Contains([]string{"", "Launch", "Terminate", "AZRebalance"}, form.Get("ScalingProcesses.member.1")) {
			return "Invalid process name"
		}
	case "CreateOrUpdateTags":
		if len(form.Get("Tags.member.1.Value")) > 256 {
			return "Member must have length less than or equal to 256"
		}
	}
	return ""
}

func (c *Cloud) owner(instance string) *Element {
	for _, group := range c.Call("autoscaling:DescribeAutoScalingGroups").At(groupsPath).Children {
		if slices.Contains(group.Instances(), instance) {
			return group
		}
	}
	return nil
}

func (c *Cloud) describeGroups(call call) reply {
	if c.pageSize > 0 {
		call.form.Set("MaxRecords", strconv.Itoa(c.pageSize))
	}
	return c.rewrite(call, func(root *Element) {
		groups := root.At(groupsPath).Children
		for i, group := range groups {
			groups[i] = cmp.Or(c.frozen[group.At("AutoScalingGroupName").Text], c.dress(group))
		}
	})
}

// setCapacity leaves it to moto to terminate unprotected instances of its own choice, if there are too many.
func (c *Cloud) setCapacity(name string, desired int) {
	before := c.describe(name)
	have := before.At("DesiredCapacity").Int()
	if c.owed[name] = 0; c.failing[name] != "" && desired > have {
		c.owed[name] = desired - have
		c.record(name, "Failed", "Launching a new EC2 instance.  Status Reason: "+c.failing[name], c.failing[name])
		return
	}
	c.Call("autoscaling:SetDesiredCapacity", "AutoScalingGroupName="+name, "DesiredCapacity="+strconv.Itoa(desired))
	after := c.describe(name).Instances()
	for _, id := range after {
		if !slices.Contains(before.Instances(), id) {
			c.launched[id] = c.Now()
			c.record(name, "Successful", "Launching a new EC2 instance: "+id, "")
		}
	}
	for _, id := range before.Instances() {
		if !slices.Contains(after, id) {
			c.record(name, "Successful", "Terminating EC2 instance: "+id, "")
		}
	}
}

// Activities counts a group's scaling activities.
func (c *Cloud) Activities(group string) (count int) {
	c.locked(func() { count = len(c.activities[group]) })
	return count
}

// Record adds a scaling activity that begins now.
func (c *Cloud) Record(group, status, description, message string) {
	c.locked(func() { c.record(group, status, description, message) })
}

func (c *Cloud) record(group, status, description, message string) {
	c.activities[group] = slices.Insert(c.activities[group], 0, element("member",
		text("AutoScalingGroupName", group), text("StatusCode", status), text("Description", description), text("StatusMessage", message),
		text("StartTime", c.Now().UTC().Format("2006-01-02T15:04:05.000Z"))))
}
